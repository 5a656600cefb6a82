"""The Titles screen: page through a PDF beside its outline, and cross-validate the detector."""

import json
from functools import partial
from pathlib import Path

import streamlit as st

from templateleak_core._runtime.cache import MemoryCache
from templateleak_core._runtime.files import existing_path, stamp
from templateleak_core._runtime.messages import InputError, Progress, printable
from templateleak_core._runtime.workspace import store_upload
from templateleak_core.datasets.dataset import Dataset, Title
from templateleak_core.datasets.files.folders import with_suffix
from templateleak_core.datasets.formats.fintoc import to_fintoc
from templateleak_core.experiments.models.title_folds import folds_job, latest_folds_job
from templateleak_core.leakage.result import Audit
from templateleak_core.reports.pictures.outlines import reader
from templateleak_core.reports.sentences import title_text
from templateleak_core.titles.model import default_model
from templateleak_core.titles.outlines import OutlineRequest, read_outlines
from templateleak_core.titles.prospectuses.writing import ensure_prospectus
from templateleak_core.titles.reading import page_count
from templateleak_core.titles.scores import Validation
from templateleak_core.ui.dashboard import display, state, view
from templateleak_core.ui.dashboard.chooser import typed_path
from templateleak_core.ui.dashboard.job_panel import show_job
from templateleak_core.ui.dashboard.work import cancellable, catch_errors, show_error

_PRESETS = {"default": "All features", "paper": "The paper's features"}
_SAMPLE, _MAX_LISTED = "A made-up prospectus", 2000
_OUTLINES: MemoryCache[tuple[list[Title], int]] = MemoryCache(8)


def show_reader(dataset: Dataset | None) -> None:
    lead = st.container()
    pdfs = with_suffix(dataset.files, ".pdf")[:_MAX_LISTED] if dataset else []
    files = {printable(file): file for file in pdfs}
    chosen = st.session_state.pdf or next(iter(files), _SAMPLE)
    bar = st.container(horizontal=True, vertical_alignment="center")
    with bar:
        options = list(dict.fromkeys([*files, _SAMPLE, chosen]))
        picked = state.mirror("pdf", chosen)
        picked["on_change"] = lambda: _open(st.session_state[picked["key"]])
        st.selectbox(
            "PDF",
            options,
            format_func=lambda name: name if name in files else Path(name).name,
            label_visibility="collapsed",
            **picked,
        )
        _open_another()
    show_error("pdf")
    try:
        root, file = (
            (dataset.root, files[chosen]) if dataset and chosen in files else _locate(chosen)
        )
        outline = cancellable("titles", chosen, partial(_read_outline, root, file))
    except InputError as error:
        with lead:
            display.lead("No outline could be read from this PDF.")
        display.callout(str(error), "error")
        return
    if outline is None:
        return
    (titles, pages), path = outline, root / file
    with lead:
        display.lead(
            title_text.titles_found(printable(path.name), titles, pages),
            "The data set has no PDF, so this is a sample. " * (chosen == _SAMPLE and not files)
            + "Click a title to see it marked on its page.",
        )
    with bar:
        page = view.pages("at", pages, max_visible_pages=5).stop
        content = json.dumps(to_fintoc(titles), indent=2)
        file_name = f"{printable(path.name)}.fintoc4.json"
        display.download_button("Titles (JSON)", content, file_name, mime="application/json")
    if clicked := display.pictures(reader(path, titles, page), "reader"):
        view.put("at", int(clicked), 1)
        st.rerun()


def _open(pdf: str) -> None:
    state.choose(pdf=pdf)
    view.put("at", None)


def _open_another() -> None:
    def upload() -> None:
        if file := st.session_state.pdf_upload:
            _open(str(store_upload([(file.name, file.getvalue())]) / file.name))

    with st.popover("Open another PDF", icon=":material/folder_open:"):
        st.text_input(
            "Path of a PDF",
            key="pdf_path",
            on_change=lambda: _open(typed_path("pdf_path")),
        )
        if not state.access().restricted:
            on_change = catch_errors("pdf", upload)
            st.file_uploader("Or upload one", ["pdf"], key="pdf_upload", on_change=on_change)


def _locate(chosen: str) -> tuple[Path, str]:
    """Return the folder and the name of a PDF that is not one of the data set's."""
    path = ensure_prospectus() if chosen == _SAMPLE else state.access().locate(chosen)
    return existing_path(path).parent, path.name


def _read_outline(root: Path, file: str, progress: Progress) -> tuple[list[Title], int]:
    """Return a PDF's titles and its number of pages."""

    def work() -> tuple[list[Title], int]:
        wanted = [OutlineRequest(file, pages := page_count(root / file))]
        (outline,) = read_outlines(root, wanted, default_model(), True, progress)
        if outline.problem:
            raise InputError(outline.problem)
        return outline.titles, pages

    return _OUTLINES.get((root / file, stamp([root / file])), work)


def show_validation(audit: Audit) -> None:
    lead = st.container()
    preset = view.switch("Features", "features", _PRESETS, labelled=False)
    job = latest_folds_job(audit, preset)
    done = job if job and job.status().state == "done" else None
    validations = done.result(list[Validation]) if done else []
    with lead:
        display.lead(
            title_text.validation_headline(validations)
            if done
            else "Does the title detector's score hold on templates that it has not seen?",
            "It is trained on these PDFs' true titles, or else their bookmarks, with whole "
            f"documents held out, and then whole templates. {audit.grouping_text()}.",
        )
    if done:
        display.table(title_text.validation_table(validations))
        display.paragraph(title_text.MEASURES, "small")
        display.warnings(*done.status().warnings)
    elif job:
        show_job(job, job.spec.title, partial(st.button, "Remove", on_click=job.remove))
    else:
        start = catch_errors("jobs", lambda: folds_job(audit, preset).start())
        st.button("Cross-validate", type="primary", icon=":material/play_arrow:", on_click=start)
    show_error("jobs")
