"""Exploration distributions with exact propensities and certificates.

Names load when first used, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gapweight.version import __version__ as __version__

if TYPE_CHECKING:
    from gapweight.api import analyze as analyze
    from gapweight.api import decide as decide
    from gapweight.audit import write_lp as write_lp
    from gapweight.mdp_class import table_from_mdps as table_from_mdps
    from gapweight.oracle import OracleDecision as OracleDecision
    from gapweight.oracle import decide_with_oracle as decide_with_oracle
    from gapweight.rows import decide_many as decide_many
    from gapweight.schemas.errors import InvalidRequest as InvalidRequest
    from gapweight.schemas.guardrails import Guardrails as Guardrails
    from gapweight.schemas.kinds.bandit import Bandit as Bandit
    from gapweight.schemas.kinds.bilinear import Bilinear as Bilinear
    from gapweight.schemas.kinds.finite import Finite as Finite
    from gapweight.schemas.kinds.linear import Linear as Linear
    from gapweight.schemas.kinds.linear_mdp import LinearMDP as LinearMDP
    from gapweight.schemas.kinds.lipschitz import Lipschitz as Lipschitz
    from gapweight.schemas.kinds.shaped import Shaped as Shaped
    from gapweight.schemas.kinds.tabular_mdp import TabularMDP as TabularMDP
    from gapweight.schemas.limits import Limits as Limits
    from gapweight.schemas.reply import Analysis as Analysis
    from gapweight.schemas.reply import Decision as Decision
    from gapweight.schemas.rows import Decisions as Decisions
    from gapweight.solvers.deadline import Deadline as Deadline
    from gapweight.solvers.errors import DeadlineExceeded as DeadlineExceeded
    from gapweight.toy_text import from_gymnasium as from_gymnasium
    from gapweight.warmup import warm as warm

_HOMES = {
    "analyze": "api",
    "decide": "api",
    "write_lp": "audit",
    "table_from_mdps": "mdp_class",
    "OracleDecision": "oracle",
    "decide_with_oracle": "oracle",
    "decide_many": "rows",
    "InvalidRequest": "schemas.errors",
    "Guardrails": "schemas.guardrails",
    "Limits": "schemas.limits",
    "Analysis": "schemas.reply",
    "Decision": "schemas.reply",
    "Decisions": "schemas.rows",
    "Deadline": "solvers.deadline",
    "DeadlineExceeded": "solvers.errors",
    "from_gymnasium": "toy_text",
    "warm": "warmup",
}


def __getattr__(name: str) -> Any:
    """A public name, or the class of a kind: `TabularMDP` is that of `tabular_mdp`."""
    if name in _HOMES:
        return globals().setdefault(name, getattr(import_module(f"gapweight.{_HOMES[name]}"), name))
    if name[:1].isupper():
        from gapweight.schemas.kinds import KINDS, model_class

        for kind in KINDS:
            if kind.replace("_", "") == name.lower():
                return globals().setdefault(name, model_class(kind))
    raise AttributeError(f"module 'gapweight' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
