"""A listed class of models."""
