"""A retraining study's charts, in points."""

from collections.abc import Sequence

import plotly.graph_objects as go

from templateleak_core.experiments.study.design import ARMS, RESAMPLED
from templateleak_core.experiments.study.result import Finding
from templateleak_core.reports import palette
from templateleak_core.reports.charts.axes import chart, model_axis, model_height
from templateleak_core.reports.charts.score_charts import add_estimates, difference_chart
from templateleak_core.reports.sentences.score_text import points

_ARM_NAMES = {
    "official": "Official splits",
    "resampled": "Resampled splits",
    "with": "Trained with their templates",
    "without": "Trained without",
}
_ARM_MARKERS = (palette.OVERLAP, -0.14, "circle"), (palette.NOVEL, 0.14, "diamond")


def figures(findings: Sequence[Finding]) -> dict[str, go.Figure]:
    """Return the two charts of one experiment, keyed by their descriptions."""
    metrics = " or ".join(dict.fromkeys(finding.task.metric for finding in findings))
    models, height = [finding.model for finding in findings], model_height(len(findings)) + 40
    experiment = findings[0].experiment
    if experiment == RESAMPLED:
        score_field, pages, effect = "score", "test pages", "Drop"
    else:
        score_field, pages, effect = "drawn", "drawn pages", "Effect of memorisation"

    runs = chart(f"{metrics} on {pages} (points), by run", "", height)
    runs.update_yaxes(**model_axis(models))
    for arm, (colour, offset, symbol) in zip(ARMS[experiment], _ARM_MARKERS, strict=True):
        dots = [(row, s) for row, f in enumerate(findings) for s in f.scores(arm, score_field)]
        runs.add_scatter(
            x=[score * 100 for _, score in dots],
            y=[row + offset for row, _ in dots],
            mode="markers",
            marker={"color": colour, "size": 12, "symbol": symbol, "opacity": 0.85},
            name=_ARM_NAMES[arm],
            hovertext=[points(score) for _, score in dots],
            hoverinfo="text+name",
        )

    effects = difference_chart(f"{metrics} points, with the 95% interval", models, height)
    add_estimates(effects, effect, [finding.effect for finding in findings], palette.ACCENT, 0)
    return {"Each run's score": runs, "The effect, with its interval": effects}
