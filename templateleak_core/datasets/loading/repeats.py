"""Warnings about pages and documents that a data set holds more than once."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Flags, Ints, in_several, take_rows
from templateleak_core._runtime.phrases import counted, listed
from templateleak_core.datasets.dataset import Dataset


def repeat_warnings(dataset: Dataset, name_codes: Ints, across_splits: Flags) -> Iterator[str]:
    """`name_codes` numbers the page names; `across_splits` marks those in several splits."""
    if across_splits.any():
        yield _across_splits(dataset, name_codes, np.flatnonzero(across_splits))
    if name_codes.max() + 1 < len(dataset):
        yield from _within_splits(dataset, name_codes)
    groups = dataset.shared_documents.groupby("identity")
    if len(groups):
        examples = (
            f"{' = '.join(parts['name'].unique())} ({', '.join(parts['split'].unique())})"
            for _, parts in groups
        )
        yield (
            f"{counted(len(groups), 'document')} found in more than one split, a leak whatever "
            f"the templates: {listed(examples, len(groups))}."
        )


def _across_splits(dataset: Dataset, name_codes: Ints, pages: Ints) -> str:
    names = dataset.page_table["name"]
    repeats = names.iloc[pages].unique()
    sentence = (
        f"{counted(len(repeats), 'page name')} found in more than one split: "
        f"{listed(repeats, len(repeats))}. A name alone does not make two pages the same document."
    )
    pages = pages[dataset.box_counts[pages] > 0]
    if len(pages):
        copied = in_several(_contents(dataset, name_codes, pages), dataset.page_splits[pages])
        if len(copies := names.iloc[pages[copied]].unique()):
            sentence += (
                f" But for {len(copies):,} the size and every box agree too, so the page itself is "
                f"probably in both: {listed(copies, len(copies))}."
            )
    return sentence


def _contents(dataset: Dataset, name_codes: Ints, pages: Ints) -> Ints:
    """Equal numbers for annotated pages with the same name, size and boxes, in any order."""
    offsets, rows = take_rows(dataset.boxes.offsets, pages)
    boxes = pd.DataFrame(dataset.boxes.xywh[rows]).assign(kind=dataset.boxes.classes[rows])
    hashes = pd.util.hash_pandas_object(boxes, index=False).to_numpy()
    facts = pd.DataFrame(dataset.page_sizes[pages], columns=["width", "height"])
    facts = facts.assign(name=name_codes[pages], boxes=np.add.reduceat(hashes, offsets[:-1]))
    return np.asarray(facts.groupby(list(facts)).ngroup(), np.int64)


def _within_splits(dataset: Dataset, name_codes: Ints) -> Iterator[str]:
    files = dataset.page_table["file"].to_numpy(np.int64)
    twice = in_several(name_codes * len(dataset.splits) + dataset.page_splits, files)
    for split in np.unique(dataset.page_splits[twice]):
        pages = twice & (dataset.page_splits == split)
        names, sources = dataset.page_table["name"][pages].unique(), np.unique(files[pages])
        yield (
            f"{counted(len(names), 'page name')} of {dataset.splits[split]} found in more than one "
            f"file ({listed((dataset.files[file] for file in sources), len(sources))}): "
            f"{listed(names, len(names))}. Each listing counts as a page, so if one file is a copy "
            "or a subset of another, move it out of the folder."
        )
