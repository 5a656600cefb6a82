"""The Load screen's account of a data set: sample pages, splits, classes and documents."""

import numpy as np
import pandas as pd
import streamlit as st

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.messages import counted
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.reading import annotated_text
from templateleak_core.reports.pictures import galleries
from templateleak_core.reports.sentences import audit_text
from templateleak_core.reports.tables import audit_tables
from templateleak_core.ui.dashboard import display, text
from templateleak_core.ui.dashboard.reading_controls import map_splits

_SAMPLES, _WARNINGS_IN_VIEW, _NAMES_SHOWN = 4, 3, 200


def show_contents(dataset: Dataset) -> None:
    check = "Check that the boxes lie where you expect them."
    text.section("Sample pages", check if dataset.has_boxes else "")
    samples = _sample_pages(dataset)
    display.pictures(galleries.sample_gallery(dataset, samples), "samples")
    if words := annotated_text(dataset, int(samples[0])).strip():
        with st.expander("The first sample's text", type="compact"):
            st.code(words, None, wrap_lines=True, height=200)
    _warn_of_missing_images(dataset)

    left, right = st.columns(2, gap="medium")
    with left:
        text.section("Splits", audit_text.split_origin(dataset))
        display.table(audit_tables.split_table(dataset))
        map_splits(dataset)
    with right:
        text.section("Classes", "Boxes in each split. Classes are matched by name.")
        display.table(audit_tables.class_table(dataset))

    if len(dataset.fields.columns):
        text.section(
            "Key fields and metadata", "The business signal can group pages by any of them."
        )
        index = dataset.page_table["name"].head(_NAMES_SHOWN)
        fields = dataset.fields.head(_NAMES_SHOWN).set_index(index)
        st.dataframe(fields.rename_axis(None), height=_height(fields), placeholder="")

    text.section("What was loaded", audit_text.load_counts(dataset))
    text.warnings(*dataset.warnings[:_WARNINGS_IN_VIEW])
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
    st.dataframe(names, hide_index=True, height=_height(names))
    if len(dataset.shared_documents):
        text.section("Documents in more than one split")
        display.table(dataset.shared_documents[["name", "split", "pages"]])


def _height(table: pd.DataFrame) -> int:
    """Return the pixels that a table's header and up to five of its rows take."""
    return 36 + 35 * min(len(table), 5)


def _warn_of_missing_images(dataset: Dataset) -> None:
    """Warn of a split with no images while others have some, which is probably a mistake."""
    pictured = np.unique(dataset.page_splits[dataset.page_table["image"].to_numpy() >= 0])
    blank = [split for index, split in enumerate(dataset.splits) if index not in pictured]
    for split in blank if len(pictured) else []:
        text.warnings(
            f"No image was found for the pages of {split}, such as "
            f"{dataset.page_name(dataset.split_pages(split)[0])}, though other splits have "
            "theirs. They are shown on blank paper."
        )


def _sample_pages(dataset: Dataset) -> Ints:
    """Return a few annotated pages, from each split in turn, preferring pages with an image."""
    annotated = dataset.box_counts > 0
    pages = np.random.default_rng(0).permutation(np.flatnonzero(annotated | ~annotated.any()))
    pages = pages[np.argsort(dataset.page_table["image"].to_numpy()[pages] < 0, kind="stable")]
    turns = pd.Series(pages).groupby(dataset.page_splits[pages]).cumcount().to_numpy()
    return np.sort(pages[np.argsort(turns, kind="stable")[:_SAMPLES]])
