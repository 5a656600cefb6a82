"""The Report screen: gather what the report is about, draw it, and offer its downloads."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
import plotly.io as pio
import streamlit as st

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import counted
from templateleak_core._runtime.progress import Progress
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.review.known_groups import read_groups
from templateleak_core.reports.html import blocks
from templateleak_core.reports.html.blocks import Block, Document, Section
from templateleak_core.reports.html.render import to_html
from templateleak_core.reports.html.subject import Subject, gather
from templateleak_core.reports.tables.paper_tables import FORMATS, PaperTable
from templateleak_core.ui.dashboard import display, state, text
from templateleak_core.ui.dashboard.known_groups import groups_file
from templateleak_core.ui.dashboard.scores import score_models_quietly
from templateleak_core.ui.dashboard.work import cancellable

_LANGUAGES = {"csv": None, "md": "markdown", "tex": "latex"}


def current_subject(auditor: Auditor, result: Audit) -> Subject | None:
    """Gather the audit, the scored models and the known groups. Return None if cancelled."""
    scores, groups = score_models_quietly(), None
    with st.container():
        if scores and (count := len(scores.unfinished) + len(scores.problems)):
            text.warnings(f"This leaves out {counted(count, 'model')} with no scores yet.")
        try:
            if (path := groups_file(result.dataset)).is_file():
                groups = read_groups(path, result.dataset)
        except InputError as error:
            text.warnings(f"This leaves out the known groups. {error}")

    def work(progress: Progress) -> Subject:
        scored = scores.evaluate(progress, intervals=True) if scores and scores.sources else None
        return gather(auditor, scored or result, groups, progress)

    return cancellable("report", (result.settings, state.scoring()), work)


def show_document(document: Document) -> None:
    with st.container(key="report"):
        text.lead(document.conclusion)
        _show_sections(document.first_page, "first")
        st.divider()
        _show_sections(document.evidence, "evidence")


def download_button(document: Document) -> None:
    display.download_button(
        "Download the report",
        partial(to_html, document),
        "report.html",
        mime="text/html",
        type="primary",
        help="One HTML file that opens offline. Print it for a PDF.",
    )


def show_tables(tables: Sequence[PaperTable]) -> None:
    text.lead("The paper's tables, for your data.", "Table 1 needs a model." * (len(tables) < 3))
    chosen = st.segmented_control("Format", list(FORMATS), default="Markdown", required=True)
    suffix = FORMATS[chosen]
    for table in tables:
        name, content = f"{table.name}.{suffix}", table.text(suffix)
        text.section(table.caption)
        st.code(content, _LANGUAGES[suffix])
        display.download_button(name, content, name)


def _show_sections(sections: Sequence[Section], key: str) -> None:
    for number, section in enumerate(sections):
        if section.title:
            text.section(section.title, section.explanation)
        else:
            text.paragraph(section.explanation, "small")
        for place, block in enumerate(section.blocks):
            _show_block(block, f"{key}_{number}_{place}")


def _show_block(block: Block, key: str) -> None:
    match block:
        case blocks.Text():
            text.paragraph(block.text)
        case blocks.Note():
            text.warnings(block.text)
        case blocks.Cards():
            text.answer_cards(block.answers)
        case blocks.Pictures():
            display.pictures(block.html, key)
        case blocks.Items():
            text.items(block.items, numbered=block.numbered)
        case blocks.Code():
            st.code(block.text, None, wrap_lines=True)
        case blocks.Charts():
            columns = st.columns(len(block.figures), gap="medium")
            for column, (description, figure) in zip(columns, block.figures.items(), strict=True):
                with column:
                    display.chart(pio.from_json(figure), f"{key}_{description}", description)
        case blocks.Table():
            # Columns go by number, since a split may be named as another column is.
            titles = {str(place): title for place, title in enumerate(block.columns)}
            rows = pd.DataFrame(block.rows, columns=list(titles))
            st.dataframe(rows, hide_index=True, column_config=titles)
            if block.left_out:
                text.paragraph(block.left_out, "small")
