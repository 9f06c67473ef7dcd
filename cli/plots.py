"""The `--plot` option that commands share."""

from importlib.util import find_spec
from pathlib import Path

import typer

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def plottable(path: Path | None) -> Path | None:
    """Refuse a plot that cannot be made, before any time goes into solving."""
    if path is None:
        return None
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise typer.BadParameter(f"the name must end in one of {', '.join(PLOT_SUFFIXES)}")
    if not path.parent.is_dir():
        raise typer.BadParameter("its folder does not exist")
    if find_spec("matplotlib") is None:
        raise typer.BadParameter(
            'needs matplotlib: run `pip install matplotlib`, or `pip install ".[plot]"` in a clone'
        )
    return path
