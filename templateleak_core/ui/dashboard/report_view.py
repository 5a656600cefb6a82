"""The Report screen: gather and draw a report, and save, reopen and compare audits."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import msgspec
import pandas as pd
import plotly.io as pio
import streamlit as st

from templateleak_core._runtime.messages import InputError, Progress, counted
from templateleak_core.datasets.demo.folder import is_demo
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.review.known_groups import read_groups
from templateleak_core.reports.html import blocks, saved
from templateleak_core.reports.html.blocks import Block, Document, Section
from templateleak_core.reports.html.render import to_html
from templateleak_core.reports.html.saved import SavedAudit
from templateleak_core.reports.html.subject import Subject, gather
from templateleak_core.reports.tables.paper_tables import FORMATS, PaperTable
from templateleak_core.ui.dashboard import display, grouping, state, view
from templateleak_core.ui.dashboard.known_groups import groups_file
from templateleak_core.ui.dashboard.overview import show_step
from templateleak_core.ui.dashboard.scores import picked_name, score_models_quietly
from templateleak_core.ui.dashboard.work import cancellable, catch_errors, show_error

_LANGUAGES = {"csv": None, "md": "markdown", "tex": "latex"}


def current_subject(auditor: Auditor, result: Audit) -> Subject | None:
    """Gather the audit, the scored models and the known groups. Return None if cancelled."""
    scores, groups = score_models_quietly(), None
    with st.container():
        if scores and (count := len(scores.unfinished) + len(scores.problems)):
            display.warnings(f"This leaves out {counted(count, 'model')} with no scores yet.")
        try:
            if (path := groups_file(result.dataset)).is_file():
                groups = read_groups(path, result.dataset)
        except InputError as error:
            display.warnings(f"This leaves out the known groups. {error}")

    def work(progress: Progress) -> Subject:
        scored = scores.evaluate(progress, intervals=True) if scores and scores.sources else None
        return gather(auditor, scored or result, groups, picked_name(scored), progress)

    return cancellable("report", (result.settings, state.scoring()), work)


def show_document(document: Document) -> None:
    with st.container(key="report"):
        display.lead(document.conclusion)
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
        help="One HTML file that opens offline. Each figure in it can be saved for a slide.",
    )
    display.download_button(
        "Summary",
        partial(to_html, msgspec.structs.replace(document, evidence=[])),
        "summary.html",
        mime="text/html",
        help="The first page alone, which prints on one sheet.",
    )


def show_tables(tables: Sequence[PaperTable]) -> None:
    display.lead("The paper's tables, for your data.", "Table 1 needs a model." * (len(tables) < 3))
    chosen = view.switch("Format", "format", list(FORMATS), default="Markdown")
    suffix = FORMATS[chosen]
    for table in tables:
        name, content = f"{table.name}.{suffix}", table.text(suffix)
        display.section(table.caption)
        st.code(content, _LANGUAGES[suffix])
        display.download_button(name, content, name)


def _show_sections(sections: Sequence[Section], key: str) -> None:
    for number, section in enumerate(sections):
        if section.title:
            display.section(section.title, section.explanation)
        else:
            display.paragraph(section.explanation, "small")
        for place, block in enumerate(section.blocks):
            _show_block(block, f"{key}_{number}_{place}")


def _show_block(block: Block, key: str) -> None:
    match block:
        case blocks.Text():
            display.paragraph(block.text)
        case blocks.Note():
            display.warnings(block.text)
        case blocks.Cards():
            display.answer_cards(block.answers)
        case blocks.Pictures():
            display.pictures(block.html, key)
        case blocks.Items():
            display.items(block.items, numbered=block.numbered)
        case blocks.Step():
            show_step(block, with_button=False)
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
                display.paragraph(block.left_out, "small")


def save_button(subject: Subject) -> None:
    def submit() -> None:
        saved.save(st.session_state.audit_name, subject)
        st.session_state.just_saved = True

    with st.popover("Save", icon=":material/bookmark:"):
        with st.form("save", border=False):
            st.text_input("Name", key="audit_name", max_chars=saved.NAME_LENGTH)
            st.form_submit_button("Save this audit", on_click=catch_errors("save", submit))
        show_error("save")
        if st.session_state.pop("just_saved", False):
            display.callout("It is saved. Reopen and compare it under Saved audits.")


def show_saved(private: bool) -> None:
    access = state.access()
    audits = {
        audit.name: audit
        for audit in saved.saved_audits()
        if _is_demo(audit) or access.allows(Path(audit.origin.path))
    }
    if not audits:
        display.lead(
            "No audit is saved yet.", "Save one from the Report tab, to reopen or compare it."
        )
        return
    count = counted(len(audits), "saved audit")
    display.lead(f"{count}, to compare or reopen.", "Each stays as it was when it was saved.")
    chosen = st.multiselect(
        "Compare", list(audits), **view.kept("compare", list(audits)[:3][::-1], audits)
    )
    if chosen:
        table = saved.side_by_side([audits[name] for name in chosen])
        table = table.drop(["Data set", "Model"] * private, errors="ignore")
        st.dataframe(table, height="content")
        display.csv_button(
            "Comparison (CSV)",
            "audits.csv",
            lambda: table.reset_index(names="figure", allow_duplicates=True),
        )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox(
            "Reopen", list(audits), index=None, width=320, **view.kept("reopen", None, audits)
        )
        if name is None:
            return
        document = saved.saved_report(name, private)
        download_button(document)
        st.link_button(
            "Audit this data set again", _address(audits[name]), icon=":material/open_in_new:"
        )
        remove = partial(saved.remove_saved, name)
        display.removal_button("Remove", "remove_audit", f"This deletes {name}.", remove)
    display.callout(f"This is {name}, as it was saved on {audits[name].made[:10]}.")
    show_document(document)


def _is_demo(audit: SavedAudit) -> bool:
    return is_demo(Path(audit.origin.path))


def _address(audit: SavedAudit) -> str:
    """Return a link to the Overview screen with this audit's data set and settings."""
    origin, settings = audit.origin, audit.audit["settings"]
    copied = ("signal", "field", "tau", "bins", "linkage", "seed", "reference", "target")
    choices = {
        "data": state.DEMO if _is_demo(audit) else origin.path,
        "splits": origin.splits,
        "pattern": origin.document_pattern,
        "names": origin.split_names and json.dumps(origin.split_names),
        "images": origin.images,
        # A link that names no reading option would take those that were last used.
        "read_all": str(origin.read_all).lower(),
        "method": grouping.METHOD_TITLES[settings["method"], settings["verify"]],
        "n": settings["permutations"],
        **{key: settings[key] for key in copied},
    }
    return "overview?" + urlencode({key: value for key, value in choices.items() if value})
