"""Exploration distributions with exact propensities and certificates.

Names load when first used, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gapweight.version import __version__ as __version__

if TYPE_CHECKING:
    from gapweight.api import analyze as analyze
    from gapweight.api import decide as decide

_HOMES = {
    "analyze": "api",
    "decide": "api",
    "decide_many": "rows",
    "warm": "warmup",
    "Analysis": "schemas.reply",
    "Decision": "schemas.reply",
    "Guardrails": "schemas.guardrails",
    "Limits": "schemas.limits",
    "InvalidRequest": "schemas.errors",
    "DeadlineExceeded": "solvers.errors",
}


def __getattr__(name: str) -> Any:
    """A public name, or the class of a kind: `TabularMDP` is that of `tabular_mdp`."""
    if name in _HOMES:
        value = getattr(import_module(f"gapweight.{_HOMES[name]}"), name)
    else:
        kinds = import_module("gapweight.schemas.kinds") if name[:1].isupper() else None
        matches = [k for k in kinds.KINDS if k.replace("_", "") == name.lower()] if kinds else []
        if not (kinds and matches):
            raise AttributeError(f"module 'gapweight' has no attribute {name!r}")
        value = kinds.model_class(matches[0])
    globals()[name] = value
    return value
