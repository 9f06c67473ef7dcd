"""Lipschitz rewards."""
