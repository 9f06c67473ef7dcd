"""One request, from its bytes to its reply. `handler.Handler.serve` is the entry point.

It reads the `headers`, moves the bytes through a `transfer`, and takes the `steps` of one of the
`routes`: on the event loop where they are short, and otherwise through one of the `queues`.
"""
