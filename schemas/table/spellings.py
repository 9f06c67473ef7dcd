"""SQL that reads a cell as people write it. Each expression takes the plain case first."""

_SPACE = r"[\s\p{Zs}''’]"
_GROUPED = "|".join(  # In threes, or in the twos of lakhs and crores.
    rf"[-+]?[1-9](\d?\d?({mark}\d\d\d)+|\d?({mark}\d\d)+{mark}\d\d\d)(\.\d*)?"
    for mark in (",", _SPACE)
)
_ORNAMENTS = r"^[\s\p{Zs}]+|[\s\p{Zs}]*\p{Sc}[\s\p{Zs}]*|[\s\p{Zs}]+$"
_ISO_TIME = "____-__-_____:__:__%"


def is_blank(cell: str) -> str:
    return f"coalesce(regexp_full_match({cell}::VARCHAR, '[\\s\\p{{Zs}}]*'), true)"


def number(text: str, decimal: str) -> str:
    """A DOUBLE, or NULL. It may have thousands separators, a currency's sign, or be a truth."""
    plain = text
    if decimal == ",":
        plain = f"CASE WHEN NOT contains({text}, '.') THEN replace({text}, ',', '.') END"
        text = f"translate({text}, '.,', ',.')"
    bare = f"replace(regexp_replace({text}, '{_ORNAMENTS}', '', 'g'), '−', '-')"
    bare = f"regexp_replace({bare}, '^\\((.*)\\)$', '-\\1')"
    return f"""coalesce(
        TRY_CAST({plain} AS DOUBLE),
        TRY_CAST({text} AS BOOLEAN)::DOUBLE,
        TRY_CAST({bare} AS DOUBLE),
        TRY_CAST({bare} AS BOOLEAN)::DOUBLE,
        CASE WHEN regexp_full_match({bare}, '{_GROUPED}')
            THEN TRY_CAST(regexp_replace({bare}, ',|{_SPACE}', '', 'g') AS DOUBLE) END)"""


def count(text: str, decimal: str, sure: bool) -> str:
    """As `number`, but 1.200 is no count if the point is decimal. Nor is 1.000, unless `sure`."""
    digits = "(00[1-9]|0[1-9]\\d|[1-9]\\d\\d)" if sure else "\\d\\d\\d"
    thousands = f"regexp_full_match(trim({text}), '[1-9]\\d?\\d?[{decimal}]{digits}')"
    return f"""coalesce(
        TRY_CAST({text} AS BOOLEAN)::DOUBLE,
        CASE WHEN NOT {thousands} THEN {number(text, decimal)} END)"""


def hour_of_text(text: str) -> str:
    """The same text without its minutes and seconds. A cast would drop a PM, or a zone."""
    hour = f"left({text}, 13)"
    shifted = f"contains({text}, '+') OR {text} LIKE '%-%-%-%' OR lower(right({text}, 1)) = 'm'"
    return f"""CASE
        WHEN {text} LIKE '{_ISO_TIME}' THEN CASE
            WHEN strlen({text}) = 19 OR suffix({text}, 'Z') OR suffix({text}, '+00') THEN {hour}
            WHEN NOT ({shifted}) THEN {hour}
            ELSE {hour} || ':00' || ltrim(substr({text}, 20), '.0123456789') END
        ELSE coalesce(
            ({hour_of_number(f"TRY_CAST(replace({text}, ',', '.') AS DOUBLE)")})::VARCHAR,
            regexp_replace({text}, '(\\d):\\d\\d(:\\d\\d([.,]\\d+)?)?', '\\1:00')) END"""


def hour_of_number(number: str) -> str:
    """A TIMESTAMP from a spreadsheet's serial day, or from Unix time in s, ms, µs or ns."""
    hours = f"""CASE
        WHEN {number} BETWEEN 2e4 AND 8e4 THEN ({number} - 25569) * 24 + 1e-6
        WHEN {number} BETWEEN 1e8 AND 1e19
            THEN {number} / 3600 / pow(1000, floor((log10({number}) - 8) / 3)) END"""
    return f"make_timestamp(floor({hours})::BIGINT * 3600000000)"
