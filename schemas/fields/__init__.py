"""The fields that requests share: arrays, ids, guardrails and strict scalars."""
