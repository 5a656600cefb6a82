"""Charts of scores, in points from 0 to 100."""

from collections.abc import Sequence

import plotly.graph_objects as go

from templateleak_core.reports import palette
from templateleak_core.reports.charts.axes import TAU_AXIS, chart, model_axis, model_height
from templateleak_core.reports.sentences.score_text import points, with_span
from templateleak_core.scoring.result import Estimate, Evaluation, ModelScores, TauGap
from templateleak_core.scoring.task import Task


def slice_bars(result: Evaluation) -> go.Figure:
    figure = chart(f"{result.task.metric} (points)", "", model_height(len(result.models)))
    colours = {"full": palette.GREY, "overlap": palette.OVERLAP, "novel": palette.NOVEL}
    for name, colour in colours.items():
        scores = [model.slices[name].score for model in result.models]
        _add_bars(figure, "x", scores, name=name.capitalize(), marker_color=colour, orientation="h")
    return figure.update_xaxes(range=[0, 108]).update_yaxes(
        **model_axis([model.name for model in result.models])
    )


def gap_intervals(result: Evaluation, chosen: ModelScores) -> go.Figure:
    """The baseline only if it is the chosen model, since its gap would dwarf the others."""
    models = [model for model in result.models if model is chosen or not model.baseline]
    figure = chart(
        f"Difference in {result.task.metric} (points), with its 95% interval",
        "",
        model_height(len(result.models)),
    )
    for name, estimates, colour, offset in (
        ("Gap", [model.gap for model in models], palette.OVERLAP, -0.14),
        ("Inflation", [model.inflation for model in models], palette.BAR, 0.14),
    ):
        add_estimates(figure, name, estimates, colour, offset)
    figure.add_vline(0, line={"color": palette.GREY, "width": 1.5}, opacity=1)
    figure.update_xaxes(rangemode="tozero")
    return figure.update_yaxes(**model_axis([model.name for model in models]))


def add_estimates(
    figure: go.Figure, name: str, estimates: Sequence[Estimate], colour: str, offset: float
) -> None:
    """A dot with its interval on each model's row."""
    figure.add_scatter(
        x=[_in_points(estimate.value) for estimate in estimates],
        y=[place + offset for place in range(len(estimates))],
        error_x={
            "array": [_reach(estimate, estimate.high) for estimate in estimates],
            "arrayminus": [_reach(estimate, estimate.low) for estimate in estimates],
            "color": colour,
            "thickness": 2.5,
        },
        mode="markers",
        marker={"color": colour, "size": 11},
        name=name,
        hovertext=list(map(with_span, estimates)),
        hoverinfo="text+name",
    )


def exposure_bars(model: ModelScores) -> go.Figure:
    figure = chart(
        "Training pages that share the template", f"{model.source.task.metric} (points)", 300
    )
    colours = [palette.NOVEL, palette.translucent(palette.OVERLAP, 0.6), palette.OVERLAP]
    parts = model.by_exposure
    _add_bars(
        figure, "y", [p.score for p in parts.values()], marker_color=colours, showlegend=False
    )
    labels = [f"{name.replace('-', '–')}<br>({p.pages:,} pages)" for name, p in parts.items()]
    return figure.update_xaxes(
        tickvals=list(range(len(parts))), ticktext=labels, range=[-0.5, len(parts) - 0.5]
    )


def gap_by_tau(rows: Sequence[TauGap], tau: float, task: Task) -> go.Figure:
    figure = chart(TAU_AXIS, f"{task.metric} (points)", 300)
    for name, values, colour, dash in (
        ("Overlap", [row.overlap for row in rows], palette.OVERLAP, "solid"),
        ("Novel", [row.novel for row in rows], palette.NOVEL, "solid"),
        ("Gap", [row.gap for row in rows], palette.BAR, "dot"),
    ):
        figure.add_scatter(
            x=[row.tau for row in rows],
            y=list(map(_in_points, values)),
            name=name,
            mode="lines+markers",
            line={"color": colour, "dash": dash, "width": 2.5},
            marker={"size": [12 if row.tau == tau else 5 for row in rows], "opacity": 1},
            hovertemplate="%{y:.1f}",
        )
    return figure.update_layout(hovermode="x unified").update_yaxes(rangemode="tozero")


def _add_bars(figure: go.Figure, axis: str, scores: Sequence[float | None], **look: object) -> None:
    figure.add_bar(
        **{axis: list(map(_in_points, scores))},
        text=list(map(points, scores)),
        textposition="outside",
        cliponaxis=False,
        hoverinfo="text",
        **look,
    )


def _in_points(score: float | None) -> float | None:
    return None if score is None else score * 100


def _reach(estimate: Estimate, end: float | None) -> float | None:
    return None if end is None or estimate.value is None else abs(end - estimate.value) * 100
