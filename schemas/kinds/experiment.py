"""An experiment's results so far, as a table of periods and arms."""

from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from gapweight.schemas.costs import bandit as costs
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Array, Bools, Floats, Ints, require
from gapweight.schemas.fields.cells import Cells, Tally, add_up
from gapweight.schemas.fields.coded import LabelColumn
from gapweight.schemas.fields.ids import DistinctIds, Id, read_distinct_ids
from gapweight.schemas.fields.strict import NonNegative
from gapweight.schemas.limits import Cost
from gapweight.schemas.model import ListedModel, Query
from gapweight.schemas.table.entry import FromTable

_OPTIONS = frozenset({"regret_budget", "slots", "floor", "cap", "excluded"})
_COLUMNS = ("period", "visitors", "conversions", "total", "squares", "settled")
_FEW_VISITORS = 100  # So few may share no period by chance. A report on them has open ends.
_ROUNDING = 1e-3  # How far an export's rounding may take `squares` past what is possible.

Column = Annotated[Floats, Array((1,), may_be_empty=True)]


class Experiment(ListedModel, FromTable):
    """An experiment's results so far: the columns of a table with a row for each period and arm."""

    kind: Literal["experiment"] = "experiment"
    """Selects this kind of model."""
    ids: DistinctIds | None = None
    """The arms in the reply's order, with any that have no rows yet. By default, as they appear."""
    period: LabelColumn | None = None
    """A label for a stretch of time over which the split stood still. Absent: one period."""
    arm: LabelColumn
    """The arm's id. Rows with the same period and arm add up."""
    visitors: Annotated[Floats, Tally((1,), may_be_empty=True)] | None = None
    """How many entered that arm in that period, at their first exposure. Absent: one a row."""
    conversions: Annotated[Floats, Tally((1,), may_be_empty=True, flags=True)] | None = None
    """How many of those visitors have converted so far, whenever they did."""
    total: Column | None = None
    """In place of `conversions`, for any other metric: its sum over those visitors."""
    squares: Column | None = None
    """With `total`: the sum of the squares of each visitor's value. Not needed for one a row."""
    settled: Annotated[Bools, Array((1,), "boolean", may_be_empty=True)] | None = None
    """Whether the row's conversion window has closed. `/report` reads only those that have."""
    remaining: NonNegative | None = None
    """About how many visitors are still to come. The fewer, the less the split explores."""
    continuous: bool | None = None
    """Whether each visitor gets a fresh split, as from a learner, and not one for each period."""

    strategies: ClassVar = ("dec", "identify")
    includes: ClassVar = ("intervals",)
    examples: ClassVar = {
        "Conversions by day": {
            "model": {
                "kind": "experiment",
                "period": ["Mon", "Mon", "Tue", "Tue"],
                "arm": ["control", "blue", "control", "blue"],
                "visitors": [1200, 1180, 900, 1500],
                "conversions": [60, 66, 36, 70],
            },
            "key": "checkout-test/user-8f31",
        },
        "Revenue, with a new arm and a known end": {
            "model": {
                "kind": "experiment",
                "ids": ["control", "bundle", "coupon"],
                "period": [1, 1, 2, 2],
                "arm": ["control", "bundle", "control", "bundle"],
                "visitors": [5200, 5100, 4000, 6100],
                "total": [9984.0, 10710.0, 7200.0, 11834.0],
                "squares": [851000.0, 966000.0, 610000.0, 1050000.0],
                "remaining": 100_000,
            },
            "guardrails": {"floor": 0.05},
        },
        "The soonest winner": {
            "model": {
                "kind": "experiment",
                "arm": ["control", "blue", "green"],
                "visitors": [4000, 4000, 4000],
                "conversions": [200, 224, 161],
            },
            "strategy": "identify",
        },
    }

    def decision_ids(self) -> list[Id]:
        return self.arm.names if self.ids is None else self.ids

    def size(self) -> int:
        return len(self.decision_ids())

    def options(self, strategy: str) -> frozenset[str]:
        return _OPTIONS

    def sets_gamma(self) -> bool:
        return True

    def cost(self, query: Query[Any]) -> Cost:
        return costs.experiment(len(self.arm), self.size(), bool(query.included))

    def check(self, query: Query[Any]) -> None:
        self._check_periods("model")

    def cells(self, settled: bool = False) -> Cells:
        """The rows, added up by period and arm. `settled` keeps only the rows marked as such."""
        return self._settled_cells if settled and self.settled is not None else self._cells

    def is_binary(self) -> bool:
        """Whether each visitor's value is 0 or 1, under either name."""
        return self.total is None or np.array_equal(self._rows.totals, self._rows.squares)

    @cached_property
    def _cells(self) -> Cells:
        return add_up(self._rows, self.size())

    @cached_property
    def _settled_cells(self) -> Cells:
        return add_up(Cells._make(column[self.settled] for column in self._rows), self.size())

    @cached_property
    def _rows(self) -> Cells:
        rows = len(self.arm)
        period = np.zeros(rows, np.int64) if self.period is None else self.period.codes
        visitors = np.ones(rows) if self.visitors is None else self.visitors
        if self.total is None:
            totals = squares = np.zeros(rows) if self.conversions is None else self.conversions
        else:
            totals, squares = self.total, self.total**2 if self.squares is None else self.squares
        return Cells(period, self._positions(), visitors, totals, squares)

    def _positions(self) -> Ints:
        """Each row's arm, as a position among the ids."""
        if self.ids is None:
            try:
                read_distinct_ids(self.arm.names)
            except InvalidRequest as error:
                row = np.argmax(self.arm.codes == error.detail[0]["loc"][1])
                raise error.under("arm", int(row), skip=1) from None
            return self.arm.codes
        position_of = {name: position for position, name in enumerate(self.ids)}
        positions = np.array([position_of.get(name, -1) for name in self.arm.names], np.int64)
        positions = positions[self.arm.codes]
        self._refuse_first(
            positions < 0,
            "arm",
            "is not one of `ids`, which must match in case and type; "
            "a retired arm stays in `ids`, and goes in `excluded`",
        )
        return positions

    @model_validator(mode="after")
    def _check_table(self) -> Self:
        self._check_columns()
        require(self._rows.visitors >= 0, ("visitors",), "must be at least 0")
        if self.total is None:
            self._check_conversions()
        else:
            self._check_squares()
        if self._rows.visitors.sum() >= _FEW_VISITORS:
            self._check_periods()
        return self

    def _check_columns(self) -> None:
        rows = len(self.arm)
        for name in _COLUMNS:
            if (column := getattr(self, name)) is not None and len(column) != rows:
                message = f"must have {rows:,} rows, as `arm` has, not {len(column):,}"
                raise InvalidRequest.at((name,), message, "shape")
        if not self.size():
            message = "has no rows; until it has, name the arms in `ids`"
            raise InvalidRequest.at(("arm",), message, "too_short")
        if self.total is not None and self.conversions is not None:
            raise InvalidRequest.at(("total",), "send `conversions` or `total`, not both")
        if self.total is None and self.squares is not None:
            raise InvalidRequest.at(("squares",), "needs `total`", "not_applicable")
        if self.total is None and self.conversions is None and rows:
            message = "this column is missing; for any other metric, send `total` and `squares`"
            raise InvalidRequest.at(("conversions",), message, "missing")

    def _check_conversions(self) -> None:
        _, _, visitors, conversions, _ = self._rows
        require(conversions >= 0, ("conversions",), "must be at least 0")
        advice = (
            "count each visitor once, or send the sum as `total`"
            if self.visitors is not None
            else "without a `visitors` column, each row is one visitor"
        )
        message = "has more conversions ({totals:.12g}) than visitors ({visitors:.12g}); " + advice
        self._refuse_first(conversions > visitors, "conversions", message)

    def _check_squares(self) -> None:
        _, _, visitors, totals, squares = self._rows
        message = "has a total of {totals:.12g}, but no visitors"
        self._refuse_first((visitors == 0) & (totals != 0), "total", message)
        if self.squares is None:
            if ((visitors != 0) & (visitors != 1)).any():
                message = (
                    "this column is missing; where a row has several visitors, `total` needs "
                    "the sum of the squares of their values"
                )
                raise InvalidRequest.at(("squares",), message, "missing")
            return
        advice = "; square each visitor's value, then add them up"
        self._refuse_first(
            (squares < 0) | (squares * visitors < (1 - _ROUNDING) * totals**2),
            "squares",
            "has squares of {squares:.12g}, too little for {visitors:.12g} visitors with a total "
            "of {totals:.12g}: the least possible is total²/visitors" + advice,
        )
        self._refuse_first(
            (visitors == 1) & (squares > (1 + _ROUNDING) * totals**2)
            | (visitors == 0) & (squares > 0),
            "squares",
            "has squares of {squares:.12g}, too much for {visitors:.12g} visitors with a total "
            "of {totals:.12g}" + advice,
        )

    def _check_periods(self, *loc: str) -> None:
        period, arm, *_ = self._cells
        if len(arm) and (period[1:] != period[:-1]).all() and (arm != arm[0]).any():
            message = (
                "no period holds two arms, and arms are compared only within a period; "
                "use coarser periods, such as the hour or the day"
            )
            raise InvalidRequest.at((*loc, "period"), message)

    def _refuse_first(self, wrong: Bools, column: str, message: str) -> None:
        """Refuse the first row that is `wrong`. `message` may quote its numbers, as in `Cells`."""
        if not wrong.any():
            return
        row = int(wrong.argmax())
        labels = {"arm": self.arm, "period": self.period}
        place = " in ".join(
            f"{name} {each.names[each.codes[row]]!r:.70}" for name, each in labels.items() if each
        )
        if "{" in message:
            message = message.format(**{name: x[row] for name, x in self._rows._asdict().items()})
        raise InvalidRequest.at((column, row), f"{place} {message}")
