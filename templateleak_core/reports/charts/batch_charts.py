"""The chart of how much of each batch was new."""

from html import escape

import pandas as pd
import plotly.graph_objects as go

from templateleak_core.leakage.indexing.result import Check, Index
from templateleak_core.reports import palette
from templateleak_core.reports.charts.axes import chart


def new_share_over_time(index: Index, check: Check | None) -> go.Figure:
    """Plot the batches that were added, in order, and then the one in view if it is not yet."""
    table = (
        index.batches().iloc[1:].assign(added=lambda t: t["added"].str[:10], colour=palette.NOVEL)
    )
    if check and check.compared_pages:
        row: dict[str, object] = {
            "name": "This batch",
            "added": "not added",
            "colour": palette.ACCENT,
        }
        row |= {"pages": check.compared_pages, "new_pages": check.new_pages}
        table = pd.concat([table, pd.DataFrame([row])])
    figure, places = chart("Batch", "New pages (share of compared)", 300), list(range(len(table)))
    counts = zip(table["new_pages"], table["pages"], strict=True)
    figure.add_bar(
        x=places,
        y=(table["new_pages"] / table["pages"]).tolist(),
        text=[f"{new:,} of {pages:,}" for new, pages in counts],
        marker_color=table["colour"].tolist(),
        textposition="outside",
        cliponaxis=False,
        hoverinfo="text",
        width=0.6,
        showlegend=False,
    )
    labels = [
        f"{escape(n[:24])}<br>{day}" for n, day in zip(table["name"], table["added"], strict=True)
    ]
    figure.update_xaxes(tickvals=places, ticktext=labels, range=[-0.5, max(len(table), 4) - 0.5])
    return figure.update_yaxes(tickformat=".0%", range=[0, 1])
