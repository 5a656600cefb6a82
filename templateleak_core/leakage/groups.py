"""The ways in which pages belong together. Each is a kind of leak when it crosses two splits."""

from dataclasses import dataclass

import numpy as np

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.cache import MemoryCache
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.loading.duplicates import copied_images, source_images
from templateleak_core.leakage.roles import SplitRoles
from templateleak_core.similarity.clusters import Clusters
from templateleak_core.similarity.signals.copies import copies

_EXAMPLES = 10
_LABELS: MemoryCache[list[Ints]] = MemoryCache(3)


def whole_documents(dataset: Dataset) -> Ints:
    """Return each page's document number, which is the same in every split that it lies in."""
    return dataset.document_table["identity"].to_numpy(np.int64)[dataset.page_documents]


def same_source_labels(dataset: Dataset, cache: bool, progress: Progress) -> list[Ints]:
    """Label pages by document, by file, by the file's bytes, and as copies of one picture.

    Each array has a number for every page, or -1. Pages that share a number stay in one split,
    whatever the signal.
    """

    def compute() -> list[Ints]:
        files = dataset.page_table["file" if dataset.is_pdf else "image"].to_numpy(np.int64)
        root = dataset.root if dataset.is_pdf else dataset.image_root
        names = dataset.files if dataset.is_pdf else dataset.images
        # Loading notes only the copies that lie in two splits, and new splits could divide others.
        used = np.unique(files[files >= 0])
        same_bytes = np.full(len(names) + 1, -1)
        same_bytes[used] = copied_images(root, names, used, used, progress)
        same_picture = copies(dataset, cache, progress)
        return [whole_documents(dataset), files, same_bytes[files], same_picture]

    return _LABELS.get(dataset.fingerprint, compute)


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
