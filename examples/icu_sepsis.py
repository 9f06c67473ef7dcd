"""Send the ICU-Sepsis benchmark to a running server, and simulate the policy that comes back.

pip install --no-deps icu-sepsis
python examples/icu_sepsis.py [URL]

The MDP is a research benchmark, not clinical advice. Its reward is 1 for survival.
"""

import sys
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np

from gapweight.client import Client
from gapweight.schemas.kinds.tabular_mdp import TabularMDP
from gapweight.schemas.mdp.model import SparseTransitions

HORIZON, PATIENTS = 20, 1000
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


def treat(model: TabularMDP, policy: Any, rng: np.random.Generator) -> Iterator[float]:
    """The returns of simulated patients under `policy` [H][S]."""
    moves, actions = model.transitions, model.sizes.actions
    assert isinstance(moves, SparseTransitions)
    assert moves.reward is not None
    pairs = moves.state * actions + moves.action  # In rising order.
    for state in rng.choice(len(model.initial), PATIENTS, p=model.initial):
        for step in policy:
            pair = state * actions + step[state]
            first, stop = pairs.searchsorted([pair, pair + 1])
            entry = first + rng.choice(stop - first, p=moves.probability[first:stop])
            if (state := moves.next[entry]) in ENDS:
                break
        yield moves.reward[entry]


def main(url: str = "http://127.0.0.1:8000") -> tuple[float, float]:
    """The drawn policy's rate of survival within the horizon: under the model, and simulated."""
    model = load(HORIZON)
    with Client(url) as client:
        reply = client.decide(model, gamma=1e8, key="patient-1").model_dump()
    best, gaps, choice = reply["optimal_value"], reply["gaps"], reply["choice"]
    survivors = sum(treat(model, choice["policy"], np.random.default_rng(0)))
    print(
        f"Survival is {best:.2%} at best, and {best - reply['expected_gap']:.2%} while exploring."
    )
    print(f"Policy {choice['index']:,} of {len(gaps):,} gives up {gaps[choice['index']]:.3%}.")
    print(f"Under it, {survivors:.0f} of {PATIENTS:,} simulated patients survived.")
    return best - gaps[choice["index"]], survivors / PATIENTS


if __name__ == "__main__":
    main(*sys.argv[1:])
