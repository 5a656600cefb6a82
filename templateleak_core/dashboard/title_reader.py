"""Choose a PDF, and page through it beside its outline."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import streamlit as st

from templateleak_core.dashboard import display, state, text
from templateleak_core.dashboard.chooser import typed_path
from templateleak_core.dashboard.work import cancellable, reported, show_report
from templateleak_core.dataset import Dataset, Title
from templateleak_core.demo.prospectus import ensure_prospectus
from templateleak_core.errors import InputError
from templateleak_core.formats.fintoc import to_fintoc
from templateleak_core.formats.registry import FORMATS
from templateleak_core.paths import existing_path, stamp
from templateleak_core.phrases import printable
from templateleak_core.progress import Progress
from templateleak_core.titles.model import default_model
from templateleak_core.titles.outlines import Wanted, read_outlines
from templateleak_core.titles.reading import page_count
from templateleak_core.views import title_wording
from templateleak_core.views.reader import reader
from templateleak_core.workspace.memory import Memory
from templateleak_core.workspace.uploads import store_upload

_SAMPLE, _OFFERED = "A made-up prospectus", 2000
_READ: Memory["_Read"] = Memory(8)


@dataclass(frozen=True)
class _Read:
    path: Path
    pages: int
    titles: list[Title]


def show_reader(dataset: Dataset | None) -> None:
    lead = st.container()
    files = dataset.files[:_OFFERED] if dataset and FORMATS[dataset.format].rendered else ()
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
            title_wording.found(printable(found.path.name), found.titles, found.pages),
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
