"""A retraining study's charts, in points."""

from collections.abc import Sequence

import plotly.graph_objects as go

from templateleak_core.experiments.study.design import ARMS, RESAMPLED
from templateleak_core.experiments.study.result import Finding
from templateleak_core.reports import palette
from templateleak_core.reports.charts.axes import chart, model_axis, model_height
from templateleak_core.reports.charts.score_charts import add_estimates
from templateleak_core.reports.sentences.score_text import points

_ARM_NAMES = {
    "official": "Official splits",
    "resampled": "Resampled splits",
    "with": "Trained with their templates",
    "without": "Trained without",
}


def figures(findings: Sequence[Finding]) -> dict[str, go.Figure]:
    """For one experiment, by their descriptions."""
    return {
        "Each run's score": _runs(findings),
        "The effect, with its interval": _effects(findings),
    }


def _runs(findings: Sequence[Finding]) -> go.Figure:
    experiment, titles = findings[0].experiment, _titles(findings)
    figure_name = "score" if experiment == RESAMPLED else "drawn"
    pages = "test pages" if experiment == RESAMPLED else "drawn pages"
    figure = chart(f"{titles} on {pages} (points), by run", "", model_height(len(findings)) + 40)
    looks = (palette.OVERLAP, -0.14, "circle"), (palette.NOVEL, 0.14, "diamond")
    for arm, (colour, offset, symbol) in zip(ARMS[experiment], looks, strict=True):
        dots = [
            (k, score) for k, own in enumerate(findings) for score in own.scores(arm, figure_name)
        ]
        figure.add_scatter(
            x=[score * 100 for _, score in dots],
            y=[place + offset for place, _ in dots],
            mode="markers",
            marker={"color": colour, "size": 12, "symbol": symbol, "opacity": 0.85},
            name=_ARM_NAMES[arm],
            hovertext=[points(score) for _, score in dots],
            hoverinfo="text+name",
        )
    return figure.update_yaxes(**model_axis([own.model for own in findings]))


def _effects(findings: Sequence[Finding]) -> go.Figure:
    name = "Drop" if findings[0].experiment == RESAMPLED else "Effect of memorisation"
    figure = chart(
        f"{_titles(findings)} points, with the 95% interval", "", model_height(len(findings)) + 40
    )
    add_estimates(figure, name, [own.effect for own in findings], palette.BAR, 0)
    figure.add_vline(0, line={"color": palette.GREY, "width": 1.5}, opacity=1)
    figure.update_xaxes(rangemode="tozero")
    return figure.update_yaxes(**model_axis([own.model for own in findings]))


def _titles(findings: Sequence[Finding]) -> str:
    return " or ".join(dict.fromkeys(own.task.metric for own in findings))
