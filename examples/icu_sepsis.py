"""Send the ICU-Sepsis benchmark to a running server, and simulate the policy that comes back.

pip install --no-deps icu-sepsis
python -m examples.icu_sepsis [URL]

The MDP is a research benchmark, not clinical advice. Its reward is 1 for survival.
"""

from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from examples.episodes import explore, server_url
from gapweight.schemas.arrays import Ints
from gapweight.schemas.kinds.tabular_mdp import SparseTransitions, TabularMDP

HORIZON = 20
ENDS = [713, 714, 715]
"""Death, survival, and the state that follows both."""


def load(horizon: int) -> TabularMDP:
    """The MDP in the package's data files, with its admissible actions alone."""
    assets = Path(str(distribution("icu-sepsis").locate_file("icu_sepsis/envs/assets")))
    with np.load(assets / "dynamics.npz") as data:
        chances, initial = data["tx_mat"], data["d_0"]
        available = np.zeros(chances.shape[:2], np.bool_)
        lines = (assets / "admissible_actions.txt").read_text().splitlines()
        for state, line in enumerate(lines[1:]):  # The first line holds the counts.
            available[state, [int(action) for action in line.split()]] = True
        entries = ((chances > 0) & available[:, :, None]).nonzero()
        transitions = SparseTransitions(
            state=entries[0],
            action=entries[1],
            next=entries[2],
            probability=chances[entries],
            reward=data["r_mat"][entries],
        )
    return TabularMDP(
        horizon=horizon,
        transitions=transitions,
        initial=initial,
        available=available,
        terminal=np.array(ENDS),
        return_range=1,
    )


def main(url: str) -> tuple[float, float]:
    model, rng = load(HORIZON), np.random.default_rng(0)
    moves, actions = model.transitions, model.sizes.actions
    assert isinstance(moves, SparseTransitions)
    pairs = moves.state * actions + moves.action  # In rising order.

    def episode(policy: Ints) -> float:
        assert moves.reward is not None
        state = rng.choice(len(model.initial), p=model.initial)
        for step in policy:
            pair = state * actions + step[state]
            first, stop = pairs.searchsorted([pair, pair + 1])
            entry = first + rng.choice(stop - first, p=moves.probability[first:stop])
            if (state := moves.next[entry]) in ENDS:
                return float(moves.reward[entry])
        return 0.0

    return explore(url, model, episode, gamma=1e8, key="episode-1")


if __name__ == "__main__":
    main(server_url(__doc__))
