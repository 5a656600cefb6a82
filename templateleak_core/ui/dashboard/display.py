"""Put pictures, charts, tables and download buttons on screen."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from templateleak_core._runtime.csv_files import to_csv
from templateleak_core._runtime.install import ASSETS

_CHART_CONFIG = {"displaylogo": False, "modeBarButtonsToRemove": ["select2d", "lasso2d"]}


def pictures(html: str, key: str) -> str | None:
    """Show HTML from `reports.pictures`. Return the `data-choice` of a card that was clicked."""
    shown = component("pictures")(data=html, key=key, on_choice_change=lambda: None)
    choice: str | None = shown.choice
    return choice


def component(name: str) -> Callable[..., Any]:
    """Return the Streamlit component whose style and script have this name in assets/."""
    css, js = _asset(f"{name}.css") + _asset("outlines.css"), _asset(f"{name}.js")
    return st.components.v2.component(name, html=f'<div class="{name}"></div>', css=css, js=js)


def chart(figure: go.Figure, key: str, description: str, **selection: Any) -> None:
    st.plotly_chart(figure, key=key, config=_CHART_CONFIG, alt=description, **selection)


def table(rows: pd.DataFrame) -> None:
    st.dataframe(rows, hide_index=True, placeholder="")


def download_button(label: str, content: Any, file_name: str, **options: Any) -> None:
    """Offer a file. If `content` is a function, it is only called when the button is pressed."""
    icon = ":material/download:"
    st.download_button(label, content, file_name, on_click="ignore", icon=icon, **options)


def csv_button(label: str, file_name: str, make_table: Callable[[], pd.DataFrame]) -> None:
    download_button(label, lambda: to_csv(make_table()), file_name, mime="text/csv")


def switch(label: str, options: Collection[str], *, labelled: bool = True, **widget: Any) -> str:
    """Draw a row of options, of which one is always chosen. A dict gives each option's title."""
    if isinstance(options, Mapping):
        widget["format_func"] = options.__getitem__
    widget.setdefault("default", next(iter(options)))
    widget["label_visibility"] = "visible" if labelled else "collapsed"
    return str(st.segmented_control(label, list(options), required=True, **widget))


@contextmanager
def form_row(key: str) -> Iterator[None]:
    """Open a form whose widgets stand side by side."""
    with st.form(key, border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        yield


def open_pages(choice: str | None) -> None:
    """Open the cluster of a clicked card. `choice` is a page's index, or two as `first,second`."""
    if choice:
        *other, page = choice.split(",")
        beside = {"beside": other[0]} if other else {}
        st.switch_page("pages/clusters.py", query_params={"page": page, **beside})


@cache
def _asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")
