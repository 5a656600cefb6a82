"""The pages that must stay together for no leak of any kind to cross a split's boundary."""

from collections.abc import Iterable

import numpy as np

from templateleak_core.arrays import Ints
from templateleak_core.auditing.leaks import source_images
from templateleak_core.dataset import Dataset
from templateleak_core.formats.registry import FORMATS
from templateleak_core.loading.copies import copied_images
from templateleak_core.loading.pictures import Pictures
from templateleak_core.matching.forest import components
from templateleak_core.progress import Progress
from templateleak_core.workspace.memory import Memory

_TIES: Memory[list[Ints]] = Memory(3)


def ties(dataset: Dataset, progress: Progress) -> list[Ints]:
    """Ways in which pages are one thing whatever the signal: each a number per page, or -1."""

    def work() -> list[Ints]:
        by_file = FORMATS[dataset.format].rendered
        files = dataset.page_table["file" if by_file else "image"].to_numpy(np.int64)
        root, names = (
            (dataset.root, dataset.files) if by_file else (dataset.image_root, dataset.images)
        )
        # Loading knows only the copies that lie in two splits, and a new split could part others.
        used = np.unique(files[files >= 0])
        copies = np.full(len(names) + 1, -1)
        copies[used] = copied_images(Pictures(root, names), used, used, progress)
        documents = dataset.document_table["identity"].to_numpy(np.int64)[dataset.page_documents]
        return [documents, files, copies[files], source_images(dataset.page_table["name"])]

    return _TIES.get(dataset.fingerprint, work)


def joined(kinds: Iterable[Ints]) -> Ints:
    """Number the groups, from 0, such that pages with a number of any kind in common share one."""
    firsts, seconds = [], []
    for labels in kinds:
        pages = np.flatnonzero(labels >= 0)
        _, first, own = np.unique(labels[pages], return_index=True, return_inverse=True)
        firsts.append(pages[first[own]])
        seconds.append(pages)
    return components(np.concatenate(firsts), np.concatenate(seconds), np.ones(len(labels), bool))
