"""Finite-horizon MDPs."""
