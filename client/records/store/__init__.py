"""A learner's events on a database.

`ledger.Store` holds the tables and their SQL, and `ledger.stored_lines` reads them as a log.
`database` keeps a connection alive, and `sqlite` and `postgres` are the two kinds.
"""
