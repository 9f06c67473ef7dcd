"""The library's calls for MDPs.

`load` turns a request's MDP into the solvers' form. The public calls are `from_gymnasium`
(`gymnasium`), `table_from_mdps` (`finite_class`), `decide_with_oracle` (`oracle`) and `write_lp`.
"""
