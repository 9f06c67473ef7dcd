"""The command line. `main` lists the commands, and each has a module of its own name.

A command's module imports only Typer until it runs, which keeps `--help` quick. `documents` reads
requests and tables, `options` and `plots` hold shared options, and each `*_table` and `*_plot`
shows one kind of reply.
"""
