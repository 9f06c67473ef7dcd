"""Calls to the service: `Client` and `AsyncClient`.

`calls` has their methods, `bodies` encodes a request, `exchange` decides what to send and what a
reply means, and `clients` does the I/O.
"""
