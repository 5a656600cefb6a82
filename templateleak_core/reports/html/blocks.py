"""A report as plain data, which the Report screen and the HTML file both draw.

Saved audits store these structs as JSON. A new field needs only a default. To rename or remove a
field or a tag, add a step to `MIGRATIONS` in `_runtime/workspace.py`.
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
    """Made and escaped by `reports.pictures`. Everything else in a report is plain text."""


class Items(msgspec.Struct, tag="items"):
    items: list[str]
    numbered: bool = False


class Step(msgspec.Struct, tag="step"):
    """The one thing to do next."""

    action: str
    cost: str
    how: str
    """Where to do it, for a reader of the file. The dashboard has a button in its place."""
    button: str = ""
    screen: str = ""
    strategy: str = ""
    """The way to remove the leak that the button opens Fix with."""


class Code(msgspec.Struct, tag="code"):
    text: str


class Charts(msgspec.Struct, tag="charts"):
    """A row of charts."""

    figures: dict[str, str]
    """Each chart as plotly JSON, keyed by its description for screen readers."""

    @staticmethod
    def of(figures: dict[str, go.Figure]) -> "Charts":
        return Charts({description: figure.to_json() for description, figure in figures.items()})


class Table(msgspec.Struct, tag="table"):
    columns: list[str]
    rows: list[list[str]]
    left_out: str = ""
    """A sentence that says so, if rows or columns were cut off."""

    @staticmethod
    def of(table: pd.DataFrame) -> "Table":
        shown = table.iloc[:MAX_ROWS, :_MAX_COLUMNS]
        left_out = [
            f"The first {kept:,} of {total:,} {unit} are shown."
            for kept, total, unit in zip(shown.shape, table.shape, ("rows", "columns"), strict=True)
            if kept < total
        ]
        rows = [list(map(_cell, row)) for row in shown.to_numpy()]
        return Table(list(map(_cell, shown.columns)), rows, " ".join(left_out))


Block = Text | Note | Cards | Pictures | Items | Step | Code | Charts | Table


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


def paragraph(*sentences: str) -> list[Block]:
    """Join the sentences into one paragraph. Return no block if they are all empty."""
    return [Text(" ".join(filter(None, sentences)))] if any(sentences) else []


def _cell(value: object) -> str:
    text = str(value)
    return text[:_MAX_LETTERS] + "…" * (len(text) > _MAX_LETTERS)
