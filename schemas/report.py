"""The request and the reply of `/report`."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, PlainValidator, SkipValidation, field_validator

from gapweight.schemas.costs import report as costs
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.guardrails import Guardrails, Scope
from gapweight.schemas.fields.ids import Id, Ids, read_ids
from gapweight.schemas.fields.strict import Strict
from gapweight.schemas.kinds.experiment import Experiment
from gapweight.schemas.limits import Cost
from gapweight.schemas.reply import Reply


def _read_id(value: Any) -> Id:
    try:
        return read_ids([value])[0]
    except InvalidRequest as error:
        raise error.under(skip=1) from None


class ReportRequest(Strict):
    """An experiment, and how to judge it."""

    model: Experiment
    """The results so far. Where they have `settled`, only those rows are read."""
    control: Annotated[Id, PlainValidator(_read_id, json_schema_input_type=Id)] | None = None
    """The id of the arm that lifts are relative to. By default, the first arm."""
    confidence: Annotated[float, Field(ge=0.5, lt=1)] | None = None
    """0.95 by default. It holds for all the intervals at once, and at every look."""
    objective: Literal["maximize", "minimize"] | None = None
    """`maximize` (the default), or `minimize` when the numbers are costs."""
    excluded: Ids | None = None
    """Arms that are out of the running, such as retired ones. They keep their intervals."""

    examples: ClassVar[dict[str, dict[str, Any]]] = {
        "A winner on settled days": {
            "model": {
                "kind": "experiment",
                "period": ["Mon", "Mon", "Tue", "Tue", "Wed", "Wed"],
                "arm": ["control", "blue", "control", "blue", "control", "blue"],
                "visitors": [12000, 11800, 9000, 15000, 6000, 17000],
                "conversions": [600, 690, 360, 710, 90, 300],
                "settled": [True, True, True, True, False, False],
            },
        },
        "Revenue, too early to tell": {
            "model": {
                "kind": "experiment",
                "arm": ["bundle", "coupon", "control"],
                "visitors": [5100, 4900, 5200],
                "total": [10710.0, 9020.0, 9984.0],
                "squares": [966000.0, 702000.0, 851000.0],
            },
            "control": "control",
            "confidence": 0.9,
        },
    }
    """Small requests by title, for the API reference. Between them they warm every kernel."""

    @field_validator("model", mode="before")
    @classmethod
    def _only_an_experiment(cls, model: Any) -> Any:
        kind = model.get("kind") if isinstance(model, dict) else getattr(model, "kind", None)
        if kind not in (None, "experiment"):
            message = "must be `experiment`: a report compares arms within periods"
            raise InvalidRequest.at(("kind",), message, "enum")
        return model

    @property
    def sign(self) -> float:
        """The factor that turns the caller's numbers into rewards."""
        return -1.0 if self.objective == "minimize" else 1.0

    @property
    def chosen_confidence(self) -> float:
        return self.confidence or 0.95

    @property
    def control_index(self) -> int:
        return 0 if self.control is None else self.model.decision_ids().index(self.control)

    def check(self) -> Scope:
        """Refuse ids that the experiment lacks, and return the arms in the running."""
        ids = self.model.decision_ids()
        if self.control is not None and self.control not in ids:
            known = ", ".join(f"{each!r:.40}" for each in ids[:8]) + ", …" * (len(ids) > 8)
            message = f"must be one of the arms, matching in case and type: {known}"
            raise InvalidRequest.at(("control",), message)
        try:
            return Guardrails(excluded=self.excluded).scope(len(ids), ids)
        except InvalidRequest as error:
            raise error.under(skip=1) from None

    def cost(self) -> Cost:
        return costs.report(len(self.model.arm), self.model.size())


class Effect(Reply):
    """An arm against the control. The interval holds however often it is looked at."""

    estimate: float | None
    """The best guess, or null where the data give none."""
    lower: float | None
    """The least that the effect may be, or null where the data do not bound it."""
    upper: float | None
    """The most that the effect may be, or null where the data do not bound it."""


class ArmReport(Reply):
    """One arm's standing."""

    id: SkipValidation[Id]
    """The arm's id, as sent."""
    visitors: float
    """How many visitors the report read for this arm."""
    mean: float | None
    """The metric for a visitor, adjusted to the same periods as the others. Null with no data."""
    chance_best: float
    """The chance that it is the best arm in the running. A guide, and no rule for stopping."""
    lift: Effect | None
    """Relative to the control: 0.1 is +10 %. Null for the control, and with `difference`."""
    difference: Annotated[Effect | None, Field(exclude_if=lambda value: value is None)] = None
    """In place of `lift`, where the metric can be negative: its mean less the control's."""


class Report(Reply):
    """Who leads, by how much, and whether the test can stop."""

    arms: list[ArmReport]
    """One for each arm, in order."""
    winner: SkipValidation[Id | None]
    """The id of an arm shown to beat every other in the running, or null."""
    summary: str
    """One plain sentence: who leads, by how much, and whether the test can stop."""
    control: SkipValidation[Id]
    """The id of the arm that effects are relative to."""
    confidence: float
    """The chance that every interval holds at every look, and that a winner is no fluke."""
    version: str
    """The release of Gapweight that answered."""
