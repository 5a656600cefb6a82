"""Links to a page's template. They name the page, so they still hold when files are added."""

import numpy as np
import streamlit as st

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.messages import printable
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.result import Audit

CLUSTERS = "pages/clusters.py"


def page_link(dataset: Dataset, page: int) -> str:
    """Return `split/name`. Later pages with the same split and name end in `|2`, `|3` and on."""
    split, name = dataset.split_name(page), dataset.page_name(page)
    earlier = int((_named(dataset, name, split) < page).sum())
    return printable(f"{split}/{name}") + f"|{earlier + 1}" * (earlier > 0)


def linked_page(result: Audit, parameter: str) -> int | None:
    """Return the page that this URL parameter names, if it exists and is in a cluster."""
    page, labels = _find(result.dataset, st.query_params.get(parameter, "")), result.clusters.labels
    return page if page is not None and page < len(labels) and labels[page] >= 0 else None


def link_to(dataset: Dataset, page: int, beside: int | None = None) -> dict[str, str]:
    """Return the URL's parameters that open this page's template, with another page beside it."""
    pages = {"page": page, "beside": beside}
    return {name: page_link(dataset, row) for name, row in pages.items() if row is not None}


def follow(dataset: Dataset, choice: str | None, screen: str = CLUSTERS) -> None:
    """Open the template of a clicked card. `choice` is a page's row, or two as `first,second`."""
    if choice:
        rows = map(int, reversed(choice.split(",")))
        st.switch_page(screen, query_params=link_to(dataset, *rows))


def _find(dataset: Dataset, link: str) -> int | None:
    if link.isdecimal():  # A link may also give a row of the pages table.
        return int(link) if len(link) < 12 else None
    stem, _, number = link.rpartition("|")
    readings = [(link, 1), *([(stem, int(number))] if number.isdecimal() else [])]
    for path, place in readings:
        for split in dataset.splits:
            if path.startswith(prefix := f"{split}/"):
                name = path.removeprefix(prefix)
                pages = _named(dataset, name, split)
                pages = pages if len(pages) else _named(dataset, name)  # It has changed split.
                if 0 < place <= len(pages):
                    return int(pages[place - 1])
    return None


def _named(dataset: Dataset, name: str, split: str | None = None) -> Ints:
    pages = np.flatnonzero((dataset.page_table["name"] == name).to_numpy(bool))
    return pages[dataset.page_splits[pages] == dataset.splits.index(split)] if split else pages
