"""The kinds of model. Each module here is one kind, named after it, and loads when first used."""

import pkgutil
from functools import cache
from importlib import import_module

from gapweight.schemas.model import Model

KINDS = tuple(module.name for module in pkgutil.iter_modules(__path__))


@cache
def model_class(kind: str) -> type[Model]:
    """The class in the kind's module whose `kind` field defaults to its name."""
    members = vars(import_module(f"{__name__}.{kind}")).values()
    models = (each for each in members if isinstance(each, type) and issubclass(each, Model))
    return next(model for model in models if model.model_fields["kind"].default == kind)
