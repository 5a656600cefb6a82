"""Charts of an evaluation's scores and of a study's, in points from 0 to 100."""

from collections.abc import Sequence

import plotly.graph_objects as go

from templateleak_core.experiments.study.design import ARMS, RESAMPLED
from templateleak_core.experiments.study.result import Finding
from templateleak_core.reports import palette
from templateleak_core.reports.charts.axes import (
    TAU_AXIS,
    add_line,
    chart,
    model_axis,
    model_height,
)
from templateleak_core.reports.sentences.score_text import points, with_interval
from templateleak_core.scoring.result import Estimate, Evaluation, ModelScores, TauGap
from templateleak_core.scoring.task import Task

_ARM_NAMES = {
    "official": "Official splits",
    "resampled": "Resampled splits",
    "with": "Trained with their templates",
    "without": "Trained without",
}
_ARM_MARKERS = (palette.OVERLAP, -0.14, "circle"), (palette.NOVEL, 0.14, "diamond")


def slice_bars(result: Evaluation) -> go.Figure:
    figure = chart(f"{result.task.metric} (points)", "", model_height(len(result.models)))
    colours = {"full": palette.GREY, "overlap": palette.OVERLAP, "novel": palette.NOVEL}
    for name, colour in colours.items():
        scores = [model.slices[name].score for model in result.models]
        _add_bars(figure, "x", scores, name=name.capitalize(), marker_color=colour, orientation="h")
    figure.update_xaxes(range=[0, 108])
    return figure.update_yaxes(**model_axis([model.name for model in result.models]))


def gap_intervals(result: Evaluation, chosen: ModelScores) -> go.Figure:
    """Plot gaps and inflations. The baseline would dwarf the rest, so it shows only if chosen."""
    models = [model for model in result.models if model is chosen or not model.baseline]
    title = f"Difference in {result.task.metric} (points), with its 95% interval"
    figure = difference_chart(title, [m.name for m in models], model_height(len(result.models)))
    add_estimates(figure, "Gap", [m.gap for m in models], palette.OVERLAP, -0.14)
    add_estimates(figure, "Inflation", [m.inflation for m in models], palette.ACCENT, 0.14)
    return figure


def difference_chart(title: str, models: Sequence[str], height: int) -> go.Figure:
    """Return an empty chart for `add_estimates`, with a row per model and a line at zero."""
    figure = chart(title, "", height)
    figure.add_vline(0, line={"color": palette.GREY, "width": 1.5}, opacity=1)
    return figure.update_xaxes(rangemode="tozero").update_yaxes(**model_axis(models))


def add_estimates(
    figure: go.Figure, name: str, estimates: Sequence[Estimate], colour: str, offset: float
) -> None:
    """Add a dot and its interval for each model, `offset` rows from the middle of its row."""
    figure.add_scatter(
        x=[_in_points(estimate.value) for estimate in estimates],
        y=[place + offset for place in range(len(estimates))],
        error_x={
            "array": [_points_from(estimate, estimate.high) for estimate in estimates],
            "arrayminus": [_points_from(estimate, estimate.low) for estimate in estimates],
            "color": colour,
            "thickness": 2.5,
        },
        mode="markers",
        marker={"color": colour, "size": 11},
        name=name,
        hovertext=list(map(with_interval, estimates)),
        hoverinfo="text+name",
    )


def exposure_bars(model: ModelScores) -> go.Figure:
    y_title = f"{model.source.task.metric} (points)"
    figure = chart("Training pages that share the template", y_title, 300)
    colours = [palette.NOVEL, palette.translucent(palette.OVERLAP, 0.6), palette.OVERLAP]
    parts = model.by_exposure
    scores = [part.score for part in parts.values()]
    _add_bars(figure, "y", scores, marker_color=colours, showlegend=False)
    labels = [f"{name.replace('-', '–')}<br>({p.pages:,} pages)" for name, p in parts.items()]
    return figure.update_xaxes(
        tickvals=list(range(len(parts))), ticktext=labels, range=[-0.5, len(parts) - 0.5]
    )


def gap_by_tau(rows: Sequence[TauGap], tau: float, task: Task) -> go.Figure:
    figure = chart(TAU_AXIS, f"{task.metric} (points)", 300)
    taus = [row.tau for row in rows]
    dots = {"size": [12 if value == tau else 5 for value in taus], "opacity": 1}
    for name, values, colour, dash in (
        ("Overlap", [row.overlap for row in rows], palette.OVERLAP, "solid"),
        ("Novel", [row.novel for row in rows], palette.NOVEL, "solid"),
        ("Gap", [row.gap for row in rows], palette.ACCENT, "dot"),
    ):
        y = list(map(_in_points, values))
        add_line(figure, name, colour, dash, x=taus, y=y, marker=dots, hovertemplate="%{y:.1f}")
    return figure.update_layout(hovermode="x unified").update_yaxes(rangemode="tozero")


def _add_bars(figure: go.Figure, axis: str, scores: Sequence[float | None], **bar: object) -> None:
    figure.add_bar(
        **{axis: list(map(_in_points, scores))},
        text=list(map(points, scores)),
        textposition="outside",
        cliponaxis=False,
        hoverinfo="text",
        **bar,
    )


def _in_points(score: float | None) -> float | None:
    return None if score is None else score * 100


def _points_from(estimate: Estimate, end: float | None) -> float | None:
    return None if end is None or estimate.value is None else abs(end - estimate.value) * 100


def study_figures(findings: Sequence[Finding]) -> dict[str, go.Figure]:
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
