"""Exploration distributions with exact propensities and certificates.

Names load when first used, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gapweight.version import __version__ as __version__

if TYPE_CHECKING:
    from gapweight.api import analyze as analyze
    from gapweight.api import decide as decide
    from gapweight.errors import GapweightError as GapweightError
    from gapweight.local_draw import draw as draw
    from gapweight.many import decide_many as decide_many
    from gapweight.mdp.finite_class import table_from_mdps as table_from_mdps
    from gapweight.mdp.gymnasium import from_gymnasium as from_gymnasium
    from gapweight.mdp.oracle import OracleDecision as OracleDecision
    from gapweight.mdp.oracle import decide_with_oracle as decide_with_oracle
    from gapweight.mdp.write_lp import write_lp as write_lp
    from gapweight.reporting import report as report
    from gapweight.schemas.errors import InvalidRequest as InvalidRequest
    from gapweight.schemas.fields.guardrails import Guardrails as Guardrails
    from gapweight.schemas.kinds.bandit import Bandit as Bandit
    from gapweight.schemas.kinds.bilinear import Bilinear as Bilinear
    from gapweight.schemas.kinds.experiment import Experiment as Experiment
    from gapweight.schemas.kinds.finite import Finite as Finite
    from gapweight.schemas.kinds.linear import Linear as Linear
    from gapweight.schemas.kinds.linear_mdp import LinearMDP as LinearMDP
    from gapweight.schemas.kinds.lipschitz import Lipschitz as Lipschitz
    from gapweight.schemas.kinds.shaped import Shaped as Shaped
    from gapweight.schemas.kinds.tabular_mdp import TabularMDP as TabularMDP
    from gapweight.schemas.limits import Limits as Limits
    from gapweight.schemas.many import Decisions as Decisions
    from gapweight.schemas.reply import Analysis as Analysis
    from gapweight.schemas.reply import Decision as Decision
    from gapweight.schemas.report import Report as Report
    from gapweight.solvers.deadline import Deadline as Deadline
    from gapweight.solvers.errors import DeadlineExceeded as DeadlineExceeded
    from gapweight.warmup import warm as warm

_MODULES = {
    "analyze": "api",
    "decide": "api",
    "GapweightError": "errors",
    "draw": "local_draw",
    "decide_many": "many",
    "table_from_mdps": "mdp.finite_class",
    "from_gymnasium": "mdp.gymnasium",
    "OracleDecision": "mdp.oracle",
    "decide_with_oracle": "mdp.oracle",
    "write_lp": "mdp.write_lp",
    "report": "reporting",
    "InvalidRequest": "schemas.errors",
    "Guardrails": "schemas.fields.guardrails",
    "Bandit": "schemas.kinds.bandit",
    "Bilinear": "schemas.kinds.bilinear",
    "Experiment": "schemas.kinds.experiment",
    "Finite": "schemas.kinds.finite",
    "Linear": "schemas.kinds.linear",
    "LinearMDP": "schemas.kinds.linear_mdp",
    "Lipschitz": "schemas.kinds.lipschitz",
    "Shaped": "schemas.kinds.shaped",
    "TabularMDP": "schemas.kinds.tabular_mdp",
    "Limits": "schemas.limits",
    "Decisions": "schemas.many",
    "Analysis": "schemas.reply",
    "Decision": "schemas.reply",
    "Report": "schemas.report",
    "Deadline": "solvers.deadline",
    "DeadlineExceeded": "solvers.errors",
    "warm": "warmup",
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'gapweight' has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module(f"gapweight.{_MODULES[name]}"), name))


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
