"""pandas objects, put in one order by their labels before they are read by position."""

import sys
from typing import Any, NamedTuple

from gapweight.schemas.errors import InvalidRequest

_FIELDS_BY_AXES = {
    ("decisions",): (
        "means values estimate counts variances errors lower upper sigma points probabilities ids"
    ),
    ("decisions", "decisions"): "feedback distances",
    ("decisions", "features"): "features points",
    ("features",): "theta",
    ("models", "decisions"): "models divergences",
    ("models",): "weights",
    ("decisions", "outcomes"): "estimate outcome_rewards",
    ("outcomes",): "outcome_rewards",
    ("rows", "decisions"): "means",
    ("rows",): "arm period visitors conversions total squares settled keys",
    ("states", "actions"): "rewards variances costs available",
    ("states",): "initial",
}
"""What each axis of a field runs over. The first labelled field on an axis sets its order."""


class _Axis(NamedTuple):
    field: str
    number: int
    index: Any
    """A `pandas.Index`."""


def has_labels(index: Any) -> bool:
    """Whether an index names things. Whole numbers with no name only number a frame's rows."""
    return index.name is not None or index.dtype.kind not in "iu"


def aligned(fields: Any) -> Any:
    """A model's fields, with each Series and data frame in the order that its axes share.

    Decisions follow `ids`. Where there are none, their labels become the ids.
    """
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(fields, dict):
        return fields
    classes = pandas.Series, pandas.DataFrame
    labelled = {name: value for name, value in fields.items() if isinstance(value, classes)}
    if not labelled:
        return fields
    fields = dict(fields)
    for over, axes in _axes(labelled).items():
        first = axes[0]
        if over == "decisions" and "ids" not in labelled:
            first = _by_ids(fields, first, pandas)
        elif over in ("states", "actions") and set(first.index) == set(range(len(first.index))):
            first = first._replace(index=first.index.sort_values())
        for axis in axes:
            if not axis.index.equals(first.index):
                fields[axis.field] = fields[axis.field].take(_order(axis, first), axis.number)
    return fields


def _axes(labelled: dict[str, Any]) -> dict[str, list[_Axis]]:
    """The axes that run over each thing, those with labels first."""
    found: dict[str, list[_Axis]] = {}
    for overs, names in _FIELDS_BY_AXES.items():
        for name in names.split():
            if name in labelled and labelled[name].ndim == len(overs):
                for number, (over, index) in enumerate(
                    zip(overs, labelled[name].axes, strict=True)
                ):
                    found.setdefault(over, []).append(_Axis(name, number, index))
    for over, axes in found.items():
        if named := [axis for axis in axes if has_labels(axis.index)]:
            found[over] = named + [a for a in axes if not (has_labels(a.index) or _is_default(a))]
    return found


def _is_default(axis: _Axis) -> bool:
    """Whether the index is the 0, 1, 2, … that pandas gives to data with no labels."""
    return not has_labels(axis.index) and list(axis.index) == list(range(len(axis.index)))


def _by_ids(fields: dict[str, Any], first: _Axis, pandas: Any) -> _Axis:
    """The order of the decisions. Adds `ids` to `fields` where the labels can serve as them."""
    labels, ids = first.index.tolist(), fields.get("ids")
    if ids is None:
        if has_labels(first.index) and {type(label) for label in labels} <= {str, int}:
            fields["ids"] = labels
        return first
    if not pandas.api.types.is_list_like(ids) or _is_default(first):
        return first
    by_text = {str(label): label for label in labels}
    wanted = [by_text.get(str(each), str(each)) for each in ids]
    if has_labels(first.index):
        renamed = by_text.keys().isdisjoint(map(str, ids))
        return first if renamed else _Axis("ids", 0, pandas.Index(wanted, dtype=object))
    if wanted != labels and set(wanted) == set(labels):
        message = (
            "has an index that holds the `ids` in another order; name the index to match by it, "
            "or send `.to_numpy()` to match by position"
        )
        raise InvalidRequest.at((first.field,), message, "labels")
    return first


def _order(axis: _Axis, first: _Axis) -> Any:
    """The position in `axis` of each label of `first`."""
    for each in (axis, first):
        if each.index.has_duplicates:
            label = each.index[each.index.duplicated()].tolist()[0]
            message = f"repeats the label {label!r:.80}, so it cannot be matched by label"
            raise InvalidRequest.at((each.field,), message, "labels")
    for has, lacks in ((first, axis), (axis, first)):
        if absent := has.index[~has.index.isin(lacks.index)].tolist():
            message = f"has no label {absent[0]!r:.80}, which `{has.field}` has"
            raise InvalidRequest.at((lacks.field,), message, "labels")
    return axis.index.get_indexer(first.index)
