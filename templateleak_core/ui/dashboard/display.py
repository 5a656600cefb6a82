"""Put sentences, pictures, charts, tables and common widgets on screen.

Streamlit's text elements read Markdown, which would let a file name fetch a URL. So any sentence
that may quote the user's data goes through this module.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from html import escape
from typing import Any, Literal

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from templateleak_core._runtime.files import to_csv
from templateleak_core._runtime.install import ASSETS
from templateleak_core.reports.sentences.audit_text import Answer

_CHART_CONFIG = {"displaylogo": False, "modeBarButtons": [["toImage", "resetScale2d"]]}
_SLIDE = {"width": 960, "height": 540, "scale": 2}


def literal(name: str) -> str:
    """Return Markdown that shows this name as it is, for a widget's label."""
    return "`" + " ".join(name.replace("`", "'").split()) + "`"


def lead(sentence: str, aside: str = "") -> None:
    """Show the sentence that a screen opens with, and a smaller one below it."""
    below = f'<p class="tl-aside">{escape(aside)}</p>' if aside else ""
    st.html(f'<h1 class="tl-lead">{escape(sentence)}</h1>{below}')


def paragraph(text: str, look: Literal["text", "small", "name"] = "text") -> None:
    st.html(f'<p class="tl-{look}">{escape(text)}</p>')


def section(title: str, explanation: str = "") -> None:
    below = f'<p class="tl-small">{escape(explanation)}</p>' if explanation else ""
    st.html(f'<h2 class="tl-section">{escape(title)}</h2>{below}')


def items(lines: Sequence[str], *, numbered: bool) -> None:
    tag = "ol" if numbered else "ul"
    entries = "".join(f"<li>{escape(line)}</li>" for line in lines)
    st.html(f'<{tag} class="tl-items">{entries}</{tag}>')


def callout(text: str, tone: Literal["note", "warning", "error"] = "note") -> None:
    role = "note" if tone == "note" else "alert"
    st.html(f'<div class="tl-callout tl-{tone}" role="{role}">{escape(text)}</div>')


def warnings(*messages: str | None) -> None:
    """Show each message that is not empty as a warning."""
    for message in filter(None, messages):
        callout(message, "warning")


def answer_cards(answers: Sequence[Answer]) -> None:
    cards = "".join(
        f'<div class="tl-answer"><p><b>{escape(answer.topic)}.</b> {escape(answer.question)}</p>'
        f'<p class="tl-figure{" tl-long" * (len(answer.figure) > 18)}">{escape(answer.figure)}</p>'
        f'<p class="tl-small">{escape(answer.sentence)}</p></div>'
        for answer in answers
    )
    st.html(f'<div class="tl-answers">{cards}</div>')


def pictures(html: str, key: str) -> str | None:
    """Show HTML from `reports.pictures`. Return the `data-choice` of a card that was clicked."""
    shown = component("pictures")(data=html, key=key, on_choice_change=lambda: None)
    choice: str | None = shown.choice
    return choice


def component(name: str) -> Callable[..., Any]:
    """Return the Streamlit component whose style and script have this name in assets/."""
    css, js = asset(f"{name}.css") + asset("outlines.css"), asset(f"{name}.js")
    return st.components.v2.component(name, html=f'<div class="{name}"></div>', css=css, js=js)


def chart(figure: go.Figure, key: str, description: str, **selection: Any) -> None:
    config = _CHART_CONFIG | {"toImageButtonOptions": _SLIDE | {"filename": description}}
    st.plotly_chart(figure, key=key, config=config, alt=description, **selection)


def table(rows: pd.DataFrame) -> None:
    st.dataframe(rows, hide_index=True, placeholder="")


def download_button(label: str, content: Any, file_name: str, **options: Any) -> None:
    """Offer a file. If `content` is a function, it is only called when the button is pressed."""
    icon = ":material/download:"
    st.download_button(label, content, file_name, on_click="ignore", icon=icon, **options)


def csv_button(label: str, file_name: str, make_table: Callable[[], pd.DataFrame]) -> None:
    download_button(label, lambda: to_csv(make_table()), file_name, mime="text/csv")


def removal_button(label: str, key: str, loss: str, remove: Callable[[], None]) -> None:
    """Draw a button that says what would be lost, and asks before it calls `remove`."""
    with st.popover(label, icon=":material/delete:", key=f"ask_{key}"):
        paragraph(f"{loss} That cannot be undone.")
        st.button(f"{label} permanently", key, type="primary", on_click=remove)


@contextmanager
def form_row(key: str) -> Iterator[None]:
    """Open a form whose widgets stand side by side."""
    with st.form(key, border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        yield


@cache
def asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")
