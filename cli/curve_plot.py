"""An analysis as a figure. This needs the extra `plot`."""

from matplotlib.figure import Figure

from gapweight.schemas.reply import Analysis


def curve_figure(analysis: Analysis) -> Figure:
    """The expected gap and the certificate against γ, each on the scale that shows all of it."""
    curve = sorted(analysis.curve, key=lambda point: point.gamma)
    series = {
        "Expected gap": [(point.gamma, point.expected_gap) for point in curve],
        "Certificate": [(point.gamma, point.value) for point in curve if point.value is not None],
    }
    series = {name: points for name, points in series.items() if points}
    figure = Figure(figsize=(7, 1 + 2.3 * len(series)), layout="constrained")
    panels = figure.subplots(len(series), sharex=True, squeeze=False)[:, 0]
    for axes, (name, points), colour in zip(panels, series.items(), ("C0", "C1"), strict=False):
        gammas, values = zip(*points, strict=True)
        axes.plot(gammas, values, ".-", color=colour)
        axes.set(xscale="log", yscale="log" if min(values) > 0 else "linear", ylabel=name)
        axes.grid(alpha=0.3)
        if analysis.best_gamma is not None:
            axes.axvline(analysis.best_gamma, color="grey", linestyle="--")
    panels[-1].set_xlabel("γ")
    best = "" if analysis.best_gamma is None else f" (dashed: the best γ, {analysis.best_gamma:g})"
    panels[0].set_title(f"The trade-off across γ{best}")
    return figure
