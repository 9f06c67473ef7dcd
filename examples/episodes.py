"""What the MDP examples share: asking a server for a policy, and running it."""

import argparse
from collections.abc import Callable
from typing import Unpack

import numpy as np

from gapweight.api import DecideFields
from gapweight.client import Client
from gapweight.schemas.arrays import Ints
from gapweight.schemas.kinds.tabular_mdp import TabularMDP

EPISODES = 1000


def server_url(description: str | None) -> str:
    """The URL on the command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("url", nargs="?", default="http://127.0.0.1:8000")
    return str(parser.parse_args().url)


def explore(
    url: str, model: TabularMDP, episode: Callable[[Ints], float], **fields: Unpack[DecideFields]
) -> tuple[float, float]:
    """Draw a policy and run it. Returns its value under the model, and its mean return."""
    with Client(url, timeout=120) as client:
        decision = client.decide(model, **fields)
    choice, best, gaps = decision.choice, decision.optimal_value, decision.gaps
    assert choice.policy is not None
    assert best is not None
    assert gaps is not None
    value = best - float(gaps[choice.index])
    mean = float(np.mean([episode(choice.policy) for _ in range(EPISODES)]))
    print(f"The best policy is worth {best:.4f}, and the cover has {len(gaps):,} policies.")
    print(f"At γ = {decision.gamma:.4g}, exploring costs {decision.expected_gap:.4f} an episode.")
    print(f"Drew policy {choice.index}, with a propensity of {choice.propensity:.3g}.")
    print(f"The model values it at {value:.4f}. Over {EPISODES:,} episodes it earned {mean:.4f}.")
    return value, mean
