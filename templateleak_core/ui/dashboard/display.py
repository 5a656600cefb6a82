"""Put views on screen: pictures, charts and tables."""

from collections.abc import Callable
from functools import cache
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from templateleak_core._runtime.csv_files import to_csv
from templateleak_core._runtime.install import ASSETS

_CHART_CONFIG = {"displaylogo": False, "modeBarButtonsToRemove": ["select2d", "lasso2d"]}


def pictures(html: str, key: str) -> str | None:
    """Show HTML from `views`. Returns the choice of a card that has just been clicked."""
    shown = component("pictures")(data=html, key=key, on_choice_change=lambda: None)
    choice: str | None = shown.choice
    return choice


def component(name: str) -> Callable[..., Any]:
    """The one whose style and script have this name in assets/."""
    css, js = _asset(f"{name}.css") + _asset("outlines.css"), _asset(f"{name}.js")
    return st.components.v2.component(name, html=f'<div class="{name}"></div>', css=css, js=js)


def chart(figure: go.Figure, key: str, description: str, **selection: Any) -> None:
    st.plotly_chart(figure, key=key, config=_CHART_CONFIG, alt=description, **selection)


def table(rows: pd.DataFrame) -> None:
    st.dataframe(rows, hide_index=True, placeholder="")


def csv_button(label: str, file_name: str, make: Callable[[], pd.DataFrame]) -> None:
    """The table is only made when the button is pressed."""
    st.download_button(
        label,
        lambda: to_csv(make()),
        file_name,
        "text/csv",
        on_click="ignore",
        icon=":material/download:",
    )


def open_pages(choice: str | None) -> None:
    """Go to the cluster of a clicked card, whose choice is a page or `first,second`."""
    if choice:
        *other, page = choice.split(",")
        beside = {"beside": other[0]} if other else {}
        st.switch_page("pages/clusters.py", query_params={"page": page, **beside})


@cache
def _asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")
