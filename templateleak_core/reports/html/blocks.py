"""A report as plain data, which the screen and the HTML file both draw.

Saved audits hold these as JSON. A field may be added, with a default; none may change or go.
"""

import msgspec
import pandas as pd
import plotly.graph_objects as go

from templateleak_core.reports.sentences.audit_text import Answer

MAX_ROWS, _MAX_COLUMNS, _MAX_LETTERS = 60, 12, 200


class Text(msgspec.Struct, tag="text"):
    text: str


class Note(msgspec.Struct, tag="note"):
    """A warning."""

    text: str


class Cards(msgspec.Struct, tag="cards"):
    answers: list[Answer]


class Pictures(msgspec.Struct, tag="pictures"):
    html: str
    """From `views`, which has escaped it. Everything else in a report is text."""


class Items(msgspec.Struct, tag="items"):
    items: list[str]
    numbered: bool = False


class Code(msgspec.Struct, tag="code"):
    text: str


class Charts(msgspec.Struct, tag="charts"):
    """Side by side."""

    figures: dict[str, str]
    """Plotly's JSON, by a description."""

    @staticmethod
    def of(figures: dict[str, go.Figure]) -> "Charts":
        return Charts({description: figure.to_json() for description, figure in figures.items()})


class Table(msgspec.Struct, tag="table"):
    columns: list[str]
    rows: list[list[str]]
    left_out: str = ""

    @staticmethod
    def of(table: pd.DataFrame) -> "Table":
        shown = table.iloc[:MAX_ROWS, :_MAX_COLUMNS]
        left_out = [
            f"The first {own:,} of {total:,} {unit} are shown."
            for own, total, unit in zip(shown.shape, table.shape, ("rows", "columns"), strict=True)
            if own < total
        ]
        rows = [list(map(_cell, row)) for row in shown.to_numpy()]
        return Table(list(map(_cell, shown.columns)), rows, " ".join(left_out))


Block = Text | Note | Cards | Pictures | Items | Code | Charts | Table


class Section(msgspec.Struct):
    title: str
    explanation: str
    blocks: list[Block]


class Document(msgspec.Struct):
    title: str
    byline: str
    conclusion: str
    first_page: list[Section]
    evidence: list[Section]


def notes(*sentences: str) -> list[Block]:
    return [Note(sentence) for sentence in sentences if sentence]


def texts(*sentences: str) -> list[Block]:
    """One paragraph, or none."""
    return [Text(" ".join(filter(None, sentences)))] if any(sentences) else []


def _cell(value: object) -> str:
    text = str(value)
    return text[:_MAX_LETTERS] + "…" * (len(text) > _MAX_LETTERS)
