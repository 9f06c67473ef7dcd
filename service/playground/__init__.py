"""The playground's own routes, which do what the page would otherwise have to compute.

`upload` reads a file or pasted cells into an experiment's table, and `replay` simulates an
experiment. `routes` lists them. Both are stateless, and neither is part of the API.
"""
