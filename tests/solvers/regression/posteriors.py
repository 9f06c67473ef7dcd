"""A Gaussian posterior, written out in full."""

import numpy as np


def conditioned(kernel, rewards):
    """The means and variances of the last points, given the first points' noisy rewards."""
    n = len(rewards)
    gain = np.linalg.solve(kernel[:n, :n] + np.eye(n), kernel[:n, n:])
    return rewards @ gain, np.diag(kernel[n:, n:] - kernel[n:, :n] @ gain)
