"""Estimates of work and memory from a request's sizes, one module for each family of solvers.

Work is in units of about a nanosecond on one core, and memory in bytes.
"""
