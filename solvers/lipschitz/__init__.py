"""Bandits whose means are Lipschitz in some metric (§6.1.3), explored on a net of the points.

Entry points:
    net.LipschitzBandit    p and its certificate at any γ, in either of the spaces below
    spaces.Euclidean       points with coordinates, put in order on the k-d tree of `farthest`
    spaces.Measured        points with a matrix of distances
"""
