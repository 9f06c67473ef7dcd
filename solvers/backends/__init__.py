"""Wrappers of the numerical engines: `highs` for LPs, `conic` for cone programs, `simd` for
vector registers inside kernels, and `spare_core` for a second thread.
"""
