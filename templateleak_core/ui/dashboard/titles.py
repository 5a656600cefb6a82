"""Choose a PDF, and page through it beside its outline."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import streamlit as st

from templateleak_core._runtime.cache import Memory
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.files import existing_path, stamp
from templateleak_core._runtime.phrases import printable
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.dataset import Dataset, Title
from templateleak_core.datasets.formats.fintoc import to_fintoc
from templateleak_core.experiments.models.title_folds import folds_job, known_job
from templateleak_core.leakage.result import Audit
from templateleak_core.reports.pictures.outlines import reader
from templateleak_core.reports.sentences import title_text
from templateleak_core.titles.model import default_model
from templateleak_core.titles.outlines import Wanted, read_outlines
from templateleak_core.titles.prospectuses.writing import ensure_prospectus
from templateleak_core.titles.reading import page_count
from templateleak_core.titles.scores import Validation
from templateleak_core.ui.dashboard import display, state, text
from templateleak_core.ui.dashboard.chooser import typed_path
from templateleak_core.ui.dashboard.job_panel import show_job
from templateleak_core.ui.dashboard.uploads import store_upload
from templateleak_core.ui.dashboard.work import cancellable, reported, show_report

# MERGED: Cross-validate the title detector on the open data set.

_PRESETS = {"default": "All features", "paper": "The paper's features"}


def show_validation(audit: Audit) -> None:
    lead = st.container()
    preset = st.segmented_control(
        "Features",
        list(_PRESETS),
        default="default",
        format_func=_PRESETS.__getitem__,
        required=True,
        label_visibility="collapsed",
        key="title_preset",
    )
    job = known_job(audit, preset)
    done = job if job and job.status().state == "done" else None
    validations = done.result(list[Validation]) if done else []
    with lead:
        text.lead(
            title_text.comparison(validations)
            if done
            else "Does the title detector's score hold on templates that it has not seen?",
            "It is trained on these PDFs' true titles, or else their bookmarks, with whole "
            f"documents held out, and then whole templates. {audit.grouping_text()}.",
        )
    if done:
        display.table(title_text.validation_table(validations))
        text.paragraph(title_text.MEASURES, "small")
        for warning in done.status().warnings:
            text.callout(warning, "warning")
    elif job:
        show_job(job, job.spec.title, partial(st.button, "Remove", on_click=job.remove))
    else:
        start = reported("jobs")(lambda: folds_job(audit, preset).start())
        st.button("Cross-validate", type="primary", icon=":material/play_arrow:", on_click=start)
    show_report("jobs")


_SAMPLE, _OFFERED = "A made-up prospectus", 2000
_READ: Memory["_Read"] = Memory(8)


@dataclass(frozen=True)
class _Read:
    path: Path
    pages: int
    titles: list[Title]


def show_reader(dataset: Dataset | None) -> None:
    lead = st.container()
    files = dataset.files[:_OFFERED] if dataset and dataset.is_pdf else ()
    own = {printable(file): file for file in files}
    chosen = st.session_state.pdf or next(iter(own), _SAMPLE)
    bar = st.container(horizontal=True, vertical_alignment="center")
    with bar:
        options = list(dict.fromkeys([*own, _SAMPLE, chosen]))
        st.selectbox(
            "PDF",
            options,
            format_func=lambda name: name if name in own else Path(name).name,
            label_visibility="collapsed",
            **state.mirror("pdf", chosen),
        )
        _open_another()
    show_report("pdf")
    try:
        root, file = (dataset.root, own[chosen]) if dataset and chosen in own else _outside(chosen)
        found = cancellable("titles", chosen, partial(_read, root, file))
    except InputError as error:
        with lead:
            text.lead("This PDF gives no outline.")
        text.callout(str(error), "error")
        return
    if found is None:
        return
    with lead:
        text.lead(
            title_text.found(printable(found.path.name), found.titles, found.pages),
            "The data set has no PDF, so this is a sample. " * (chosen == _SAMPLE and not own)
            + "Click a title to see it marked on its page.",
        )
    key = f"page_of_{chosen}_{found.pages}"
    st.session_state[key] = st.session_state.pop("turn_to", st.session_state.get(key, 1))
    with bar:
        page = st.pagination(found.pages, max_visible_pages=5, key=key)
        st.download_button(
            "JSON",
            json.dumps(to_fintoc(found.titles), indent=2),
            f"{printable(found.path.name)}.fintoc4.json",
            "application/json",
            on_click="ignore",
            icon=":material/download:",
        )
    if clicked := display.pictures(reader(found.path, found.titles, page), "reader"):
        st.session_state.turn_to = int(clicked)
        st.rerun()


def _open_another() -> None:
    @reported("pdf")
    def upload() -> None:
        if file := st.session_state.pdf_upload:
            state.choose(pdf=str(store_upload([(file.name, file.getvalue())]) / file.name))

    with st.popover("Open another", icon=":material/folder_open:"):
        st.text_input(
            "Path of a PDF",
            key="pdf_path",
            on_change=lambda: state.choose(pdf=typed_path("pdf_path")),
        )
        if not state.access().restricted:
            st.file_uploader("Or upload one", ["pdf"], key="pdf_upload", on_change=upload)


def _outside(chosen: str) -> tuple[Path, str]:
    path = ensure_prospectus() if chosen == _SAMPLE else state.access().locate(chosen)
    return existing_path(path).parent, path.name


def _read(root: Path, file: str, progress: Progress) -> _Read:
    def work() -> _Read:
        wanted = [Wanted(file, pages := page_count(root / file))]
        (outline,) = read_outlines(root, wanted, default_model(), True, progress)
        if outline.problem:
            raise InputError(outline.problem)
        return _Read(root / file, pages, outline.titles)

    return _READ.get((root / file, stamp([root / file])), work)
