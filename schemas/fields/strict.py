"""The base of every request object, and the scalar fields that they share."""

import difflib
from typing import TYPE_CHECKING, Annotated, Any, get_args

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from gapweight.schemas.errors import Fault, InvalidRequest, Location
from gapweight.schemas.limits import MAGNITUDE, TEXT_LENGTH


class Strict(BaseModel):
    """No unknown fields, no text or booleans as numbers, and no NaN.

    An optional field defaults to None, so that `null` means absent. The docstring under a field
    is its description in the OpenAPI document.
    """

    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
        use_attribute_docstrings=True,
    )

    if not TYPE_CHECKING:  # Type checkers keep the signature that the fields give.

        def __init__(self, /, **fields):
            try:
                super().__init__(**fields)
            except ValidationError as error:
                raise refusal(error, type(self)) from None

        # Only direct calls need this. Unmarked, pydantic would route validation through it.
        __init__.__pydantic_base_init__ = True


def _whole(value: Any) -> Any:
    """20.0 is how R, JavaScript and spreadsheets may write 20."""
    is_whole = isinstance(value, np.integer) or (isinstance(value, float) and value.is_integer())
    return int(value) if is_whole else value


Index = Annotated[int, Field(ge=0, le=2**53), BeforeValidator(_whole)]
Count = Annotated[int, Field(ge=1, le=2**53), BeforeValidator(_whole)]
Number = Annotated[float, Field(ge=-MAGNITUDE, le=MAGNITUDE)]
NonNegative = Annotated[float, Field(ge=0, le=MAGNITUDE)]
Positive = Annotated[float, Field(ge=1 / MAGNITUDE, le=MAGNITUDE)]
Key = Annotated[str, Field(min_length=1, max_length=TEXT_LENGTH)]


def refusal(error: ValidationError, schema: type[BaseModel]) -> InvalidRequest:
    """Pydantic's errors as a refusal, which has at most ten faults and none of the input."""
    errors = error.errors(include_url=False, include_input=False)[:10]
    return InvalidRequest([_fault(each, schema) for each in errors])


def _fault(error: ErrorDetails, schema: type[BaseModel]) -> Fault:
    loc, message, context = error["loc"], error["msg"], error.get("ctx", {})
    if isinstance(cause := context.get("error"), InvalidRequest):
        return cause.under(*loc).detail[0]
    if error["type"] == "extra_forbidden":
        message = _unknown_field(str(loc[-1])[:64], _fields_at(schema, loc[:-1]))
    elif error["type"] == "model_type":
        message = "must be an object"
    elif context.get("ge") == 1 / MAGNITUDE:
        message = f"must be above 0 (at least {context['ge']:g})"
    elif "ge" in context:
        message = f"must be at least {context['ge']:g}"
    elif "le" in context:
        message = f"must be at most {context['le']:g}"
    steps = [step[:64] if isinstance(step, str) else step for step in loc]
    return {"loc": ["body", *steps], "msg": message, "type": error["type"]}


def _unknown_field(name: str, fields: list[str]) -> str:
    close = difflib.get_close_matches(name.lower(), fields, n=1)
    hint = f"did you mean `{close[0]}`?" if close else f"the fields are {', '.join(fields)}"
    return f"unknown field; {hint}" if fields else "unknown field"


def _fields_at(annotation: Any, loc: Location) -> list[str]:
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return [name for member in get_args(annotation) for name in _fields_at(member, loc)]
    if not loc:
        return list(annotation.model_fields)
    field = annotation.model_fields.get(str(loc[0]))
    return _fields_at(field.annotation, loc[1:]) if field else []
