"""Refusals: where the input is wrong, and what would be right."""

from typing import Self

from typing_extensions import TypedDict

from gapweight.errors import InvalidValue

Location = tuple[str | int, ...]


class Fault(TypedDict):
    """One thing wrong with a request."""

    loc: list[str | int]
    msg: str
    type: str


class InvalidRequest(InvalidValue):
    """Bad input. `detail` lists up to ten faults, exactly as the service reports them."""

    def __init__(self, detail: list[Fault]) -> None:
        super().__init__(detail)
        self.detail = detail

    @classmethod
    def at(cls, loc: Location, msg: str, type: str = "value_error") -> Self:
        """One fault. Inside a validator, `loc` starts from the value being validated."""
        return cls([{"loc": ["body", *loc], "msg": msg, "type": type}])

    def under(self, *loc: str | int, skip: int = 0) -> "InvalidRequest":
        """The same faults, at `loc` in place of the first `skip` steps of their locations."""
        moved = (["body", *loc, *fault["loc"][1 + skip :]] for fault in self.detail)
        return InvalidRequest(
            [{**fault, "loc": place} for fault, place in zip(self.detail, moved, strict=True)]
        )

    def __str__(self) -> str:
        return "; ".join(f"{_path(fault['loc'][1:])}: {fault['msg']}" for fault in self.detail)


class MalformedBody(InvalidRequest):
    """The bytes are not JSON, or not MessagePack."""


def _path(loc: list[str | int]) -> str:
    """`model.means[1]`. A name that is not plain is quoted, so that it cannot forge a line."""
    steps = (f".{step}" if str(step).isidentifier() else f"[{step!r}]" for step in loc)
    return "".join(steps).removeprefix(".") or "request"
