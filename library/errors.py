"""The root of every error that Gapweight raises. Any layer may import this module."""


class GapweightError(Exception):
    """The base of every error that Gapweight raises."""


class InvalidValue(GapweightError, ValueError):
    """An argument, a setting or a file that cannot be used. The message says why."""


class InvalidType(GapweightError, TypeError):
    """An argument of the wrong type."""
