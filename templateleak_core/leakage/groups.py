"""The pages that must stay together for no leak of any kind to cross a split's boundary."""

import numpy as np

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.cache import Memory
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.loading.pictures import Pictures, copied_images
from templateleak_core.similarity.signals.copies import copies

_TIES: Memory[list[Ints]] = Memory(3)


def ties(dataset: Dataset, cache: bool, progress: Progress) -> list[Ints]:
    """Ways in which pages are one thing whatever the signal: each a number per page, or -1."""

    def work() -> list[Ints]:
        by_file = dataset.is_pdf
        files = dataset.page_table["file" if by_file else "image"].to_numpy(np.int64)
        root, names = (
            (dataset.root, dataset.files) if by_file else (dataset.image_root, dataset.images)
        )
        # Loading knows only the copies that lie in two splits, and a new split could part others.
        used = np.unique(files[files >= 0])
        equal = np.full(len(names) + 1, -1)
        equal[used] = copied_images(Pictures(root, names), used, used, progress)
        documents = dataset.document_table["identity"].to_numpy(np.int64)[dataset.page_documents]
        return [documents, files, equal[files], copies(dataset, cache, progress)]

    return _TIES.get(dataset.fingerprint, work)
