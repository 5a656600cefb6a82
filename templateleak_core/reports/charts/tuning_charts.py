"""Charts that show what τ and B do."""

from collections.abc import Sequence
from html import escape

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from templateleak_core.leakage.permutation import SIGMAS
from templateleak_core.leakage.result import Audit, Outcome
from templateleak_core.leakage.roles import SplitRoles
from templateleak_core.leakage.slices import Slices
from templateleak_core.reports import palette
from templateleak_core.reports.charts.axes import (
    OVERLAP_AXIS,
    TAU_AXIS,
    add_band,
    add_line,
    chart,
    vertical_line,
)
from templateleak_core.reports.sentences.audit_text import split_word

_SIMILARITY_STEP = 0.02
_SIZES_SHOWN = 24
"""With more different sizes than this, they are counted in doubling ranges."""


def overlap_by_tau(outcomes: Sequence[Outcome], current: Outcome) -> go.Figure:
    """Plot the overlap against τ, over the band that random splits give. A dot marks `current`."""
    figure = chart(TAU_AXIS, OVERLAP_AXIS)
    tests = {outcome.tau: outcome.permutation for outcome in outcomes if outcome.permutation}
    low = [max(0, test.null_mean - SIGMAS * test.null_std) for test in tests.values()]
    high = [min(1, test.chance_limit) for test in tests.values()]
    fill = palette.translucent(palette.GREY, 0.22)
    add_band(figure, list(tests), low, high, fill, name=f"Random split ± {SIGMAS}σ")
    overlaps = {outcome.tau: outcome.overlap for outcome in outcomes if outcome.overlap}
    direct = {tau: o.direct_pages / o.test_pages for tau, o in overlaps.items()}
    for name, values, colour, dash in (
        ("Mean", {tau: test.null_mean for tau, test in tests.items()}, palette.GREY, "dash"),
        ("Direct", direct, palette.ACCENT, "dot"),
        ("Overlap", {tau: o.fraction for tau, o in overlaps.items()}, palette.OVERLAP, "solid"),
    ):
        x, y = list(values), list(values.values())
        add_line(figure, name, colour, dash, x=x, y=y, showlegend=name != "Mean")
    if current.overlap:
        figure.add_scatter(
            x=[current.tau],
            y=[current.overlap.fraction],
            mode="markers",
            marker={"color": palette.OVERLAP, "size": 13, "line": {"color": "white", "width": 2}},
            showlegend=False,
            cliponaxis=False,
            hoverinfo="skip",
        )
    figure.update_yaxes(tickformat=".1~%", hoverformat=".1%", rangemode="tozero")
    return figure.update_layout(hovermode="x unified")


def overlap_heatmap(fractions: pd.DataFrame, tau: float, bins: int) -> go.Figure:
    """Plot the overlap for each B (rows) and τ (columns). A clicked cell gives its (τ, B)."""
    figure = chart(TAU_AXIS, "Bins B")
    columns, rows = [f"{tau:.2f}" for tau in fractions.columns], list(map(str, fractions.index))
    figure.add_heatmap(
        x=columns,
        y=rows,
        z=fractions.to_numpy().tolist(),
        zmin=0,
        zmax=1,
        colorscale=["#FBF0F6", "#E79BC3", "#9E1F68"],
        showscale=False,
        xgap=2,
        ygap=2,
        hoverinfo="skip",
    )
    cells = [
        (float(t), int(b), fractions.loc[b, t]) for b in fractions.index for t in fractions.columns
    ]
    figure.add_scatter(  # A heatmap cannot be selected, so invisible markers take the clicks.
        x=[f"{t:.2f}" for t, _, _ in cells],
        y=[str(b) for _, b, _ in cells],
        customdata=[[t, b] for t, b, _ in cells],
        text=[f"{value:.0%}" for _, _, value in cells],
        textfont={"color": ["white" if value > 0.7 else palette.INK for _, _, value in cells]},
        mode="markers+text",
        marker={"symbol": "square", "size": 30, "opacity": 0},
        hovertemplate="Use τ = %{x}, B = %{y}<extra></extra>",
        showlegend=False,
    )
    if tau in fractions.columns:
        x, y = columns.index(f"{tau:.2f}"), rows.index(str(bins))
        corners = {"x0": x - 0.47, "x1": x + 0.47, "y0": y - 0.45, "y1": y + 0.45}
        line = {"color": palette.INK, "width": 2}
        figure.add_shape(type="rect", line=line, opacity=1, fillcolor="rgba(0,0,0,0)", **corners)
    figure.update_xaxes(type="category", showgrid=False, range=[-0.5, len(columns) - 0.5])
    return figure.update_yaxes(type="category", showgrid=False, range=[-0.5, len(rows) - 0.5])


def nearest_similarity(result: Audit, roles: SplitRoles, slices: Slices) -> go.Figure:
    """Plot each target page's best similarity. Pages below the floor share the first bar."""
    reference, target = (escape(split_word(split)) for split in (roles.reference, roles.target))
    figure = chart(f"Similarity to the nearest {reference} page", f"{target.capitalize()} pages")
    floor, tau, step = result.matches.floor, result.settings.tau, _SIMILARITY_STEP
    similarity = result.nearest_reference()[1]
    below = floor - 3 * step
    steps = np.where(similarity >= floor - 1e-9, np.floor(similarity / step + 1e-6), below / step)
    centres = (steps + 0.5) * step
    for name, pages, colour in (
        ("Overlap", slices.overlap, palette.OVERLAP),
        ("Novel", slices.novel, palette.NOVEL),
    ):
        x, counts = np.unique(centres[pages], return_counts=True)
        starts = x - step / 2
        figure.add_bar(
            x=x.tolist(),
            y=counts.tolist(),
            width=step * 0.9,
            name=name,
            marker_color=colour,
            customdata=[
                f"below {floor:g}" if s < below + step else "at 1" if s > 0.999 else f"from {s:.2f}"
                for s in starts
            ],
            hovertemplate="%{y:,} pages %{customdata}",
        )
    tallest = np.unique(centres[slices.overlap | slices.novel], return_counts=True)[1].max()
    vertical_line(figure, tau, tallest * 1.05, f"τ = {tau:g}", palette.GREY, "dash")
    ticks = [tick / 10 for tick in range(1, 11) if tick / 10 > floor + step]
    figure.update_xaxes(
        tickvals=[below + step / 2, *ticks],
        ticktext=[f"under {floor:g}", *(f"{tick:g}" for tick in ticks)],
        range=[below - step, 1 + 2 * step],
    )
    return figure.update_layout(barmode="stack", legend_traceorder="normal")


def cluster_sizes(result: Audit) -> go.Figure:
    figure = chart("Pages in the cluster", "Clusters (log scale)")
    sizes = result.clusters.sizes
    distinct, counts = np.unique(sizes, return_counts=True)
    labels = [f"{size:,}" for size in distinct]
    if len(distinct) > _SIZES_SHOWN:
        counts = np.bincount(np.ceil(np.log2(sizes)).astype(int))
        labels = [
            f"{2 ** (k - 1) + 1:,}–{2**k:,}" if k > 1 else str(2**k) for k in range(len(counts))
        ]
    figure.add_bar(
        x=labels,
        y=[int(count) or None for count in counts],
        marker_color=palette.GREY,
        texttemplate="%{y:,}",
        textposition="outside",
        showlegend=False,
        hovertemplate="%{y:,} clusters of %{x} pages<extra></extra>",
    )
    figure.update_xaxes(type="category")
    top = np.log10(counts.max(initial=1))
    return figure.update_yaxes(type="log", dtick=1, range=[-0.3, top * 1.1 + 0.2])
