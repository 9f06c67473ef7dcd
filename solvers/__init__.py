"""The mathematics: arrays in, typed results out. Each folder is a family of methods.

The modules here serve them all: `igw` (inverse gap weighting), `allowed` (floors and caps),
`budget`, `draw`, `deadline` and `compiled`. `off_policy` values a policy from a log.
"""
