"""Put sentences on screen as plain text.

Streamlit's text elements read Markdown, which would let a file name fetch a URL. So any sentence
that may quote the user's data goes through this module.
"""

from collections.abc import Sequence
from html import escape
from typing import Literal

import streamlit as st

from templateleak_core.reports.sentences.audit_text import Answer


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
        f'<p class="tl-figure">{escape(answer.figure)}</p>'
        f'<p class="tl-small">{escape(answer.sentence)}</p></div>'
        for answer in answers
    )
    st.html(f'<div class="tl-answers">{cards}</div>')
