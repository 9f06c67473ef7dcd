"""What a learner keeps.

A learner is an estimator folded over `events`, each made by an `author`. A ledger puts them in
order: `memory.Memory` for one process, or the `store` for many.

- `writer.DecisionLog` appends events to a file as `lines` of JSON, and `log_files` reads them back.
- `log.read_log` and `log.replay` take a log or a store, as do `exports` and `evaluation`.
- `state` is the file that `Learner.save` writes.
"""
