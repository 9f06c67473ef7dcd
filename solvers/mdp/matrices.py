"""An MDP's transitions as SciPy matrices."""

import numpy as np
from scipy.sparse import csr_array

from gapweight.solvers.mdp.planning import MDP


def layer_matrix(mdp: MDP, step: int) -> csr_array:
    """[S·A][S]: the transitions at `step`. It shares the MDP's chances, so do not change it."""
    pairs = mdp.available.size
    starts = mdp.starts[step % mdp.layers * pairs :][: pairs + 1]
    entries = slice(starts[0], starts[-1])
    arrays = mdp.chances[entries], mdp.nexts[entries].astype(np.int64), starts - starts[0]
    return csr_array(arrays, shape=(pairs, len(mdp.initial)))
