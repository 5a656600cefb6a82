"""What loading found, and the controls that change how documents and splits are read."""

from dataclasses import replace

import numpy as np
import pandas as pd
import streamlit as st

from templateleak_core.arrays import Ints
from templateleak_core.dashboard import display, state, text
from templateleak_core.dashboard.chooser import typed_path
from templateleak_core.dataset import Dataset
from templateleak_core.phrases import counted
from templateleak_core.views import galleries, sheets, tables, wording

_SAMPLES, _WARNINGS_IN_VIEW, _NAMES_SHOWN = 4, 3, 200


def show_findings(dataset: Dataset) -> None:
    text.section("Sample pages", "Check that the boxes lie where you expect them.")
    display.pictures(galleries.sample_gallery(dataset, _sample_pages(dataset)), "samples")
    _warn_of_missing_images(dataset)

    left, right = st.columns(2, gap="medium")
    with left:
        text.section("Splits", f"They come from {dataset.findings.split_source}.")
        display.table(tables.split_table(dataset))
    with right:
        text.section("Classes", "Boxes in each split. Classes are matched by name.")
        display.table(tables.class_table(dataset))

    text.section("What was loaded", wording.accounting(dataset))
    for warning in dataset.warnings[:_WARNINGS_IN_VIEW]:
        text.callout(warning, "warning")
    if len(dataset.warnings) > _WARNINGS_IN_VIEW:
        with st.expander(f"All {counted(len(dataset.warnings), 'warning')}"):
            st.code("\n".join(dataset.warnings), None, wrap_lines=True, height=300)

    text.section(
        "Documents",
        f"They come from {dataset.findings.document_source}. A document's pages stay together "
        "when splits are shuffled.",
    )
    pages = dataset.page_table.head(_NAMES_SHOWN)
    documents = dataset.document_table["name"].to_numpy()[pages["document"].to_numpy()]
    names = pd.DataFrame({"Page": pages["name"], "Document": documents})
    st.dataframe(names, hide_index=True, height=min(len(names), 5) * 35 + 36)
    if len(dataset.shared_documents):
        text.section("Documents in more than one split")
        display.table(dataset.shared_documents[["name", "split", "pages"]])


def reading_options() -> None:
    request = state.request()

    def submit() -> None:
        pattern = st.session_state.typed_pattern.strip()
        state.open_data(replace(request, splits=typed_path("typed_splits"), pattern=pattern))

    # Filled in once per request, so that a rerun does not undo what is being typed.
    if st.session_state.get("typed_for") != request or "typed_pattern" not in st.session_state:
        state.choose(typed_for=request, typed_pattern=request.pattern, typed_splits=request.splits)
    in_use = bool(request.pattern or request.splits)
    with st.expander("Set documents or splits yourself", in_use), st.form("reading", border=False):
        left, right = st.columns(2)
        left.text_input("Document pattern", key="typed_pattern", placeholder=r"^(.+)-\d+\.png$")
        left.caption(
            "A regular expression whose first group is the document in a page's name. "
            "`(.*)` makes each page a document."
        )
        right.text_input("Splits file", key="typed_splits", placeholder="splits.csv")
        right.caption("The path of a CSV with the columns `document` and `split`.")
        st.form_submit_button("Apply", on_click=submit)


def _warn_of_missing_images(dataset: Dataset) -> None:
    """Images are optional, but a split that alone has none is probably a slip."""
    tried = {split: dataset.split_pages(split)[:3].tolist() for split in dataset.splits}
    blank = [
        split
        for split, pages in tried.items()
        if not any(sheets.picture(dataset, page, sheets.THUMBNAIL) for page in pages)
    ]
    for split in blank if len(blank) < len(tried) else []:
        text.callout(
            f"No image was found for the first pages of {split}, such as "
            f"{dataset.page_name(tried[split][0])}, though other splits have theirs. They are "
            "shown on blank paper; the audit is not affected.",
            "warning",
        )


def _sample_pages(dataset: Dataset) -> Ints:
    """Annotated pages, taken from each split in turn."""
    annotated = dataset.box_counts > 0
    pages = np.random.default_rng(0).permutation(np.flatnonzero(annotated | ~annotated.any()))
    turns = pd.Series(pages).groupby(dataset.page_splits[pages]).cumcount().to_numpy()
    return np.sort(pages[np.argsort(turns, kind="stable")[:_SAMPLES]])
