"""The library's calls for MDPs."""
