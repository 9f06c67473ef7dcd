"""The playground's own routes, which do what the page would otherwise have to compute.

`upload.plan` reads a file or pasted cells into an experiment's table, and `replay.plan` simulates
an experiment. Both are stateless, and neither is part of the API.
"""
