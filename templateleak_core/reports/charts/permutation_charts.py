"""Charts of the permutation test: the paper's Figures 2 and 3."""

from collections.abc import Callable, Sequence

import numpy as np
import plotly.graph_objects as go

from templateleak_core.leakage.permutation import SIGMAS, Permutation
from templateleak_core.leakage.result import Outcome
from templateleak_core.reports import palette
from templateleak_core.reports.charts.axes import OVERLAP_AXIS, TAU_AXIS, chart, vertical_line
from templateleak_core.reports.sentences.audit_text import p_value, signed

_BARS = 36


def null_histogram(test: Permutation) -> go.Figure:
    """Plot the overlaps of the random splits, with lines at the observed one and at mean + 3σ."""
    values, counts = np.unique(test.null, return_counts=True)
    low, high = min(test.observed, values[0]), max(test.observed, test.chance_limit, values[-1])
    span = high - low
    if len(values) > _BARS:
        # Fractions of few pages move in steps. Bars show false peaks unless whole steps wide.
        step = np.diff(values).min()
        width = np.ceil((values[-1] - values[0]) / _BARS / step) * step
        places = ((test.null - values[0] + step / 2) // width).astype(int)
        counts = np.bincount(places)
        values = values[0] - step / 2 + (np.arange(len(counts)) + 0.5) * width
    else:
        width = min(np.diff(values).min(initial=1), max(span, 0.2) / 12)
        width = max(width, span / 150)
    figure = chart(OVERLAP_AXIS, "Shuffles", 380)
    figure.add_bar(
        x=values.tolist(),
        y=counts.tolist(),
        width=width * 0.92,
        name=f"Random splits ({len(test.null):,})",
        marker_color=palette.translucent(palette.GREY, 0.5),
        hovertemplate="%{y:,} shuffles near %{x:.1%}<extra></extra>",
    )
    top = counts.max() * 1.08
    vertical_line(figure, test.observed, top, f"Observed {test.observed:.1%}", palette.OVERLAP)
    vertical_line(figure, test.null_mean, top, f"Mean {test.null_mean:.1%}", palette.GREY, "dash")
    limit = f"Mean + {SIGMAS}σ {test.chance_limit:.1%}"
    vertical_line(figure, test.chance_limit, top, limit, palette.ACCENT, "dot")
    margin = max(width, span / 30)
    limits = [max(low - margin, -width / 2), high + margin] if span else [-0.05, 1.05]
    return figure.update_xaxes(tickformat=".1~%", range=limits)


def z_by_tau(outcomes: Sequence[Outcome], tau: float) -> go.Figure:
    values = [outcome.permutation.z if outcome.permutation else None for outcome in outcomes]
    figure = _bars(outcomes, values, tau, "z (σ above the random mean)", signed)
    _cutoff_line(figure, SIGMAS, f"the paper's cut-off, z = {SIGMAS}")
    return figure


def p_by_tau(outcomes: Sequence[Outcome], tau: float) -> go.Figure:
    values = [outcome.permutation.p_value if outcome.permutation else None for outcome in outcomes]
    figure = _bars(outcomes, values, tau, "p (upper tail)", p_value)
    _cutoff_line(figure, 0.05, "p = 0.05")
    return figure.update_yaxes(range=[0, 1.02])


def _bars(
    outcomes: Sequence[Outcome],
    values: list[float | None],
    tau: float,
    title: str,
    show: Callable[[float], str],
) -> go.Figure:
    figure = chart(TAU_AXIS, title, 300)
    figure.add_bar(
        # Values go under the axis, where neither the cut-off line nor a tiny bar can hide them.
        x=[
            f"{outcome.tau:.2f}<br><b>{'–' if value is None else show(value)}</b>"
            for outcome, value in zip(outcomes, values, strict=True)
        ],
        y=values,
        marker_color=[
            palette.translucent(palette.OVERLAP, 1 if outcome.tau == tau else 0.5)
            for outcome in outcomes
        ],
        showlegend=False,
        hovertemplate="%{y:.3f}<extra></extra>",
    )
    return figure.update_xaxes(type="category")


def _cutoff_line(figure: go.Figure, y: float, name: str) -> None:
    line = {"color": palette.ACCENT, "dash": "dot", "width": 2}
    figure.add_hline(y, line=line, name=name, showlegend=True, opacity=1)
