"""Charts for checking τ, against a reviewer's answers or against known groups."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from templateleak_core.leakage.review.estimates import Estimates
from templateleak_core.leakage.review.queue import Review
from templateleak_core.reports import palette
from templateleak_core.reports.charts.axes import TAU_AXIS, add_band, add_line, chart, vertical_line
from templateleak_core.similarity.signals.registry import SIGNALS

TITLES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
_COLOURS = {"precision": palette.SERIES[2], "recall": palette.SERIES[1], "f1": palette.SERIES[0]}


def estimates_by_tau(estimates: Estimates | None, tau: float) -> go.Figure:
    figure = chart(TAU_AXIS, "Estimate, with its 95% interval", 380)
    figure.update_yaxes(tickformat=".0%", range=[0, 1.03])
    vertical_line(figure, tau, 1, f"τ = {tau:g}", palette.GREY, "dash")
    if estimates is None:
        return figure.update_xaxes(range=[0, 1.02])
    for measure, colour in _COLOURS.items():
        table = estimates.table(measure).dropna()
        taus = table.index.tolist()
        low, high = table["low"].tolist(), table["high"].tolist()
        fill = palette.translucent(colour, 0.14)
        add_band(figure, taus, low, high, fill, showlegend=False, legendgroup=measure)
        figure.add_scatter(
            x=taus,
            y=table["value"].tolist(),
            customdata=table[["low", "high"]].to_numpy().tolist(),
            name="Nearest-match F1" if measure == "f1" else TITLES[measure],
            mode="lines",
            line={"color": colour, "width": 3.5 if measure == "f1" else 2},
            hovertemplate="%{y:.0%} (%{customdata[0]:.0%} to %{customdata[1]:.0%})",
            legendgroup=measure,
        )
    if estimates.recommended not in (None, tau):
        best = estimates.recommended or tau
        vertical_line(figure, best, 1, f"Recommended: {best:g}", palette.OVERLAP, "dot")
    return figure.update_layout(hovermode="x unified", legend_traceorder="normal")


def answers_by_similarity(review: Review, tau: float) -> go.Figure:
    """Plot a dot for each answered pair, sized by how many pages it stands for."""
    figure = chart("Similarity of the pair", "", 380)
    similarity = review.draws["similarity"].to_numpy(np.float64)
    names = {0.0: "Different", 0.5: "Unsure", 1.0: "Same"}
    colours = palette.NOVEL, palette.GREY, palette.OVERLAP
    for (value, name), colour in zip(names.items(), colours, strict=True):
        chosen = np.flatnonzero(review.answers == value)
        weights = review.weights[chosen]
        sizes = 7 + 13 * (weights / review.weights.max(initial=1)) ** 0.5
        figure.add_scatter(
            x=similarity[chosen].tolist(),
            y=(value + 0.3 * (chosen * 0.618 % 1 - 0.5)).tolist(),  # Jitter that stays put.
            customdata=weights.tolist(),
            name=name,
            mode="markers",
            marker={"color": colour, "size": sizes.tolist()},
            hovertemplate="Similarity %{x:.2f}, standing for %{customdata:,.1f} pages",
            showlegend=False,
        )
    figure.add_vline(tau, line={"color": palette.GREY, "dash": "dash", "width": 2.5}, opacity=1)
    figure.update_xaxes(range=[-0.04, 1.04])
    return figure.update_yaxes(
        tickvals=list(names), ticktext=list(names.values()), range=[-0.3, 1.3]
    )


def signals_by_tau(scores: pd.DataFrame, measure: str) -> go.Figure:
    """Plot each signal's score against the known groups, with a dot at its default τ."""
    figure = chart(TAU_AXIS, f"Pairwise {'F1' if measure == 'f1' else measure}", 400)
    for name, rows in scores.groupby("signal", sort=False):
        signal, colour = SIGNALS[str(name)], palette.series_colour(list(SIGNALS).index(str(name)))
        taus, values = rows["tau"].tolist(), rows[measure].tolist()
        dots = {"size": [11 * (tau == signal.default_tau) for tau in taus], "opacity": 1}
        add_line(figure, signal.name, colour, x=taus, y=values, marker=dots)
    figure.update_yaxes(range=[0, 1.03], hoverformat=".2f")
    return figure.update_layout(hovermode="x unified")
