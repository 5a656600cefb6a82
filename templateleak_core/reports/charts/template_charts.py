"""Charts of a model's scores by template. A dot's `customdata` is its cluster."""

from html import escape

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from templateleak_core.reports import palette
from templateleak_core.reports.charts.axes import add_line, chart

_MOST_DOTS, _HEIGHT = 2000, 360
_SCORE_RANGE = -4, 104


def score_by_training_pages(table: pd.DataFrame, metric: str) -> go.Figure:
    """Plot the rows of `by_template`, with a line through the means of 0, 1, 2–3, 4–7... pages."""
    figure = chart("Training pages of the template", f"{metric} (points)", _HEIGHT)
    table = table.assign(x=np.log2(table["train_pages"] + 1), y=table["score"] * 100)
    shown = table.nlargest(_MOST_DOTS, "test_pages")
    for name, colour, rows in (
        ("New template", palette.NOVEL, shown[shown["train_pages"] == 0]),
        ("Seen in training", palette.OVERLAP, shown[shown["train_pages"] > 0]),
    ):
        counts = zip(rows["y"], rows["train_pages"], rows["test_pages"], strict=True)
        facts = [f"{y:.1f} {metric} · {a:,} training, {b:,} test" for y, a, b in counts]
        _add_dots(figure, name, colour, rows, facts, table["test_pages"].max())
    means = table.groupby(np.ceil(table["x"]))[["x", "y"]].mean()
    add_line(figure, "Mean", palette.ACCENT, x=means["x"], y=means["y"], hoverinfo="skip")
    ticks = [0, 1, 2, *(step * 10**power for power in range(7) for step in (5, 10, 20))]
    figure.update_xaxes(tickvals=np.log2(np.add(ticks, 1)), ticktext=[f"{t:,}" for t in ticks])
    return figure.update_yaxes(range=_SCORE_RANGE)


def old_against_new(table: pd.DataFrame, old: str, new: str) -> go.Figure:
    """Plot the rows of `compare`. A template below the diagonal has got worse."""
    figure = chart(f"{escape(old)} (points)", f"{escape(new)} (points)", _HEIGHT)
    add_line(figure, "No change", palette.GREY, "dot", x=[0, 100], y=[0, 100], hoverinfo="skip")
    shown = table.assign(x=table["old"] * 100, y=table["new"] * 100).head(_MOST_DOTS)
    for name, colour, rows in (
        ("Not regressed", palette.RIGHT, shown[~shown["regressed"]]),
        ("Regressed", palette.WRONG, shown[shown["regressed"]]),
    ):
        counts = zip(rows["x"], rows["y"], rows["test_pages"], strict=True)
        facts = [f"{x:.1f} → {y:.1f} · {pages:,} test" for x, y, pages in counts]
        _add_dots(figure, name, colour, rows, facts, table["test_pages"].max())
    return figure.update_xaxes(range=_SCORE_RANGE).update_yaxes(range=_SCORE_RANGE)


def _add_dots(
    figure: go.Figure, name: str, colour: str, rows: pd.DataFrame, facts: list[str], most: int
) -> None:
    sizes = 7 + 19 * np.sqrt((rows["test_pages"] - 1) / max(most - 1, 10))
    figure.add_scatter(
        x=rows["x"].tolist(),
        y=rows["y"].tolist(),
        customdata=rows["cluster"].tolist(),
        name=name,
        mode="markers",
        marker={"color": colour, "size": sizes.tolist(), "opacity": 0.6, "line": {"width": 0}},
        hovertext=[
            f"{escape(t)}<br>{fact}" for t, fact in zip(rows["template"], facts, strict=True)
        ],
        hoverinfo="text",
    )
