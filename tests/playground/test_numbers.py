"""Numbers as people type them give the right value, or a message."""

import pytest

READ = """async ([text, unit]) => {
  const { readNumber, Unreadable } = await import("./static/inputs/numbers.js");
  try {
    return readNumber(text, unit);
  } catch (error) {
    if (error instanceof Unreadable) return error.message;
    throw error;
  }
}"""

READABLE = {
    "count": {
        **dict.fromkeys(["1,200", " 1200 ", "1 200", "1\u202f200", "1'200", "1.2e3"], 1200),
        **{"1,234,567": 1234567, "007": 7, "12.0": 12, "0": 0},
    },
    "share": {"3 %": 0.03, "3%": 0.03, "1.1%": 0.011, ".5": 0.5, "1e-3%": 1e-5, "+0.25": 0.25},
    "money": {"$4.50": 4.5, "12 €": 12, "£1,200.5": 1200.5},
    "plain": {"1,200": 1200, "−2": -2, "5.": 5, "2E6": 2e6},
}

REFUSED = {
    "count": {
        **dict.fromkeys(["", "1.5", "12.000", "1.200", "3%", "1.2k", "1 2", "10²"], "whole number"),
        "950\t120": "whole number",
        **{"-1": "negative", "1e17": "too large", "12,00": "use a point"},
    },
    "share": {"0,125": "use a point", "2,5 %": "use a point", "1,250%": "use a point", "%": "3%"},
    "money": {"4,50 €": "use a point", "1.200,50": "use a point", "$": "an amount"},
    "plain": {
        **dict.fromkeys(["NaN", "Infinity", "0x10", "1/2", "e5", ".", "1.2.3", "3%"], "a number"),
        **{"1e400": "too large", "1e-400": "too close to 0"},
    },
}


@pytest.fixture
def read(playground):
    return lambda text, unit: playground.page.evaluate(READ, [text, unit])


def test_numbers_are_read_exactly_or_refused_with_a_reason(read):
    for unit, values in READABLE.items():
        assert {text: read(text, unit) for text in values} == values
    for unit, messages in REFUSED.items():
        for text, message in messages.items():
            assert message in str(read(text, unit)), text
