"""The layout, axes and marks that several charts share."""

from collections.abc import Sequence
from html import escape
from typing import Any

import plotly.graph_objects as go

TAU_AXIS = "Similarity threshold τ"
OVERLAP_AXIS = "Overlap (share of compared pages)"
_LABEL_LENGTH = 22


def chart(x_title: str, y_title: str, height: int = 340) -> go.Figure:
    """Return an empty figure. Plotly reads labels as HTML, so escape the user's text in them."""
    return go.Figure(
        layout={
            "template": "none",
            "height": height,
            "margin": {"l": 10, "r": 34, "t": 30, "b": 10},
            "modebar": {"orientation": "v"},  # In the right margin, clear of the legend.
            "xaxis": {"title": {"text": x_title}, "automargin": True, "zeroline": False},
            "yaxis": {"title": {"text": y_title}, "automargin": True, "zeroline": False},
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
            "showlegend": True,
        }
    )


def add_line(figure: go.Figure, name: str, colour: str, dash: str = "solid", **trace: Any) -> None:
    """Add a line through `x` and `y`. It has a dot at each point if `marker` is given."""
    mode = "lines+markers" if "marker" in trace else "lines"
    line = {"color": colour, "dash": dash, "width": 2.5}
    figure.add_scatter(name=name, mode=mode, line=line, **trace)


def add_band(
    figure: go.Figure, x: list[float], low: list[float], high: list[float], fill: str, **trace: Any
) -> None:
    outline = {"x": x + x[::-1], "y": high + low[::-1], "mode": "none"}
    figure.add_scatter(**outline, fill="toself", fillcolor=fill, hoverinfo="skip", **trace)


def vertical_line(
    figure: go.Figure, x: float, top: float, name: str, colour: str, dash: str = "solid"
) -> None:
    """Add a line as a trace, not a shape, so that its name is in the legend and overlaps none."""
    add_line(figure, name, colour, dash, x=[x, x], y=[0, top], hoverinfo="name")


def model_height(count: int) -> int:
    return 130 + 62 * count


def model_axis(names: Sequence[str]) -> dict[str, object]:
    """Return a y axis with a row per model. Rows go by number, as shortened names may be equal."""
    labels = [n if len(n) <= _LABEL_LENGTH else f"…{n[1 - _LABEL_LENGTH :]}" for n in names]
    return {
        "tickvals": list(range(len(names))),
        "ticktext": list(map(escape, labels)),
        "range": [len(names) - 0.5, -0.5],
        "showgrid": False,
    }
