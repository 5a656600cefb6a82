"""The ways in which pages belong together. Each is a kind of leak when it crosses two splits."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.cache import kept_with
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.loading.duplicates import copied_images, source_images
from templateleak_core.leakage.roles import SplitRoles
from templateleak_core.similarity.clusters import Clusters
from templateleak_core.similarity.signals.copies import copies

_EXAMPLES = 10


def whole_documents(dataset: Dataset) -> Ints:
    """Return each page's document number, which is the same in every split that it lies in."""
    return dataset.document_table["identity"].to_numpy(np.int64)[dataset.page_documents]


def same_source_labels(dataset: Dataset, cache: bool, progress: Progress) -> list[Ints]:
    """Label pages by document, by file, by the file's bytes, and as copies of one picture.

    Each array has a number for every page, or -1. Pages that share a number stay in one split,
    whatever the signal.
    """

    def by_file(files: Ints, root: Path, names: Sequence[str]) -> list[Ints]:
        # Loading notes only the copies that lie in two splits, and new splits could divide others.
        used = np.unique(files[files >= 0])
        same_bytes = np.full(len(names) + 1, -1)
        same_bytes[used] = copied_images(root, names, used, used, progress)
        return [files, same_bytes[files]] if len(used) else []

    def compute() -> list[Ints]:
        pdfs, images = (
            np.where(dataset.pdf_pages, dataset.page_files, -1),
            dataset.page_table["image"],
        )
        return [
            whole_documents(dataset),
            *by_file(pdfs, dataset.root, dataset.files),
            *by_file(images.to_numpy(np.int64), dataset.image_root, dataset.images),
            copies(dataset, cache, progress),
        ]

    return kept_with(dataset, "same source", compute)


@dataclass(frozen=True)
class Leak:
    """How many target pages have one kind of leak, with a few (reference, target) page pairs."""

    pages: int
    examples: tuple[tuple[int, int], ...]


def find_leaks(dataset: Dataset, roles: SplitRoles, clusters: Clusters) -> dict[str, Leak]:
    """Count each kind of leak separately, since each has its own fix. A page can have several."""
    kinds = {
        "same_file": dataset.page_table["copy"].to_numpy(np.int64),
        "same_document": whole_documents(dataset),
        "same_source_image": source_images(dataset.page_table["name"]),
        "same_template": clusters.labels,
    }
    return {kind: _leak(labels, *roles.pages(dataset)) for kind, labels in kinds.items()}


def _leak(labels: Ints, in_reference: Flags, in_target: Flags) -> Leak:
    # For each label, its first reference page. The spare last entry is for the label -1.
    first_reference = np.full(int(labels.max()) + 2, -1)
    references = np.flatnonzero(in_reference & (labels >= 0))[::-1]
    first_reference[labels[references]] = references
    pages = np.flatnonzero(in_target & (first_reference[labels] >= 0))
    shown = pages[:_EXAMPLES]
    examples = zip(first_reference[labels[shown]].tolist(), shown.tolist(), strict=True)
    return Leak(len(pages), tuple(examples))
