"""Wrappers of the numerical engines: `highs` for LPs, `simd` for vector registers inside
kernels, and `spare_core` for a second thread.
"""
