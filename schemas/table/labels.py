"""One name for each arm and each period, however its rows spell it."""

import unicodedata
from collections.abc import Callable
from datetime import UTC, datetime

import numpy as np
from dateutil import parser

from gapweight.schemas.fields.coded import Labels
from gapweight.schemas.fields.ids import Id
from gapweight.schemas.table.layout import folded

_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 3)  # A whole date reads alike under both.
_MOST_DATES = 100_000  # More periods than this, unless cut from timestamps, stay as they are.


def tidy(label: Id) -> Id:
    """A label without the spaces around it, and with its accents stored in one way."""
    return unicodedata.normalize("NFC", label).strip() if isinstance(label, str) else label


def renamed(labels: Labels, names: list[Id], order: list[Id]) -> Labels:
    """`labels` with `names` for its own, which may merge some. Those in `order` come first."""
    used = {name: name for name in names}  # `order` may hold 1.0 for 1.
    distinct = [used[name] for name in dict.fromkeys([*order, *names]) if name in used]
    code_of = {name: code for code, name in enumerate(distinct)}
    return Labels(distinct, np.array([code_of[name] for name in names], np.int64)[labels.codes])


def misspelt(arm: Labels, period: Labels | None) -> tuple[int, int] | None:
    """The codes of two arms that differ only as typing slips do, and never ran side by side."""
    first: dict[str, int] = {}
    for code, name in enumerate(arm.names):
        twin = first.setdefault(folded(str(name)).rstrip("."), code)
        if twin != code and period is not None:
            ran = (period.codes[arm.codes == each] for each in (twin, code))
            if not len(np.intersect1d(*ran)):
                return twin, code
    return None


def instants(names: list[Id], cut: bool, check: Callable[[], None]) -> list[datetime] | int:
    """The time that each name stands for, or the position of a name that is no time.

    Only equality matters to the results, so 01/02/2024 can be read in either way. The one that
    makes the experiment shortest is taken.
    """
    if not cut and len(names) > _MOST_DATES:
        return 0
    readings: list[list[datetime]] = [[], []]
    for position, name in enumerate(names):
        check()
        for day_first, reading in enumerate(readings):
            if (time := _instant(str(name), bool(day_first))) is None:
                return position
            reading.append(time)
    return min(readings, key=lambda times: max(times) - min(times)) if names else []


def in_time_order(period: Labels, times: list[datetime], every: str | None) -> Labels:
    """Periods that are the same time, or with `every` the same hour or day, become one."""
    if every is None:
        spelling = dict(zip(reversed(times), reversed(period.names), strict=True))
    else:
        form = "%Y-%m-%d" if every == "day" else "%Y-%m-%dT%H:00"
        spelling = {time: time.strftime(form) for time in times}
    names = [spelling[time] for time in times]
    return renamed(period, names, [spelling[time] for time in sorted(spelling)])


def _instant(text: str, day_first: bool) -> datetime | None:
    """In UTC. An abbreviation, such as CET, is passed over."""
    try:
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            day_first = day_first and not text[:4].isdigit()
            time, again = (
                parser.parse(text, default=each, dayfirst=day_first, tzinfos=lambda _, zone: zone)
                for each in _DEFAULTS
            )
            if time != again or text.isdigit():
                return None
        return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    except (ValueError, ArithmeticError):
        return None
