"""Designs over vectors."""
