"""The processes of `gapweight serve`. `supervisor.supervise` is the entry point.

The `supervisor` holds the port. Each `worker` runs the application, over uvicorn's `connection`.
"""
