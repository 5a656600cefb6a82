"""Kinds of leak, which are told apart because each has its own cure."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core.arrays import Flags, Ints
from templateleak_core.auditing.roles import Roles
from templateleak_core.clusters import Clusters
from templateleak_core.dataset import Dataset

_ROBOFLOW = r"(?i)^(?:.*/)?(?P<source>.+?)(?:_(?:jpe?g|png|tiff?|bmp|webp))?\.rf\.[0-9a-z]+"
_EXAMPLES = 10


@dataclass(frozen=True)
class Leak:
    """The target pages that share one kind of thing with a reference page."""

    pages: int
    examples: tuple[tuple[int, int], ...]
    """A reference page and a target page."""


def find_leaks(dataset: Dataset, roles: Roles, clusters: Clusters) -> dict[str, Leak]:
    """A page counts under every kind that it has."""
    kinds = {
        "same_file": dataset.page_table["copy"].to_numpy(np.int64),
        "same_document": dataset.document_table["identity"].to_numpy(np.int64)[
            dataset.page_documents
        ],
        "same_source_image": source_images(dataset.page_table["name"]),
        "same_template": clusters.labels,
    }
    return {kind: _leak(groups, *roles.pages(dataset)) for kind, groups in kinds.items()}


def split_overlaps(dataset: Dataset, clusters: Clusters) -> pd.DataFrame:
    """The overlap for every ordered pair of splits."""
    counts = [clusters.count(dataset.page_splits == index) for index in range(len(dataset.splits))]
    rows = [
        (reference, target, int(tested.sum()), int(tested[trained > 0].sum()))
        for reference, trained in zip(dataset.splits, counts, strict=True)
        for target, tested in zip(dataset.splits, counts, strict=True)
        if reference != target and tested.any()
    ]
    table = pd.DataFrame(rows, columns=["reference", "target", "test_pages", "overlap_pages"])
    return table.assign(fraction=table["overlap_pages"] / table["test_pages"])


def source_images(names: pd.Series) -> Ints:
    """Roboflow exports each copy of `scan.jpg`, augmented or not, as `scan_jpg.rf.<hash>.jpg`."""
    if not names.str.contains(".rf.", regex=False).any():
        return np.full(len(names), -1)
    sources = pc.struct_field(pc.extract_regex(pa.array(names.array), _ROBOFLOW), "source")
    return pd.factorize(pd.Series(sources, dtype="str"))[0]


def _leak(groups: Ints, in_reference: Flags, in_target: Flags) -> Leak:
    holders = np.full(int(groups.max()) + 2, -1)
    trained = np.flatnonzero(in_reference & (groups >= 0))[::-1]
    holders[groups[trained]] = trained
    pages = np.flatnonzero(in_target & (holders[groups] >= 0))
    shown = pages[:_EXAMPLES]
    return Leak(
        len(pages), tuple(zip(holders[groups[shown]].tolist(), shown.tolist(), strict=True))
    )
