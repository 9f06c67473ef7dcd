"""The processes of `gapweight serve`."""
