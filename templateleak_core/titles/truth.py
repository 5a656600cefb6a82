"""The true titles of a data set's PDFs: from their lists, or from their bookmarks."""

from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from templateleak_core._runtime.cache import Memory
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import printable
from templateleak_core.datasets.dataset import Dataset, Title
from templateleak_core.datasets.formats.fintoc import read_titles

_DEEPEST = 15
_LISTED: Memory[dict[int, list[Title]]] = Memory(3)


def listed_titles(dataset: Dataset) -> dict[int, list[Title]]:
    """By file. Loading has warned of those that are missing, and of pages that are put right."""

    def work() -> dict[int, list[Title]]:
        lists, found = dataset.title_files(), {}
        for index, pages in enumerate(np.diff(dataset.file_starts).tolist() if lists else ()):
            if pages and (file := lists.get(dataset.files[index])):
                with suppress(InputError):
                    found[index] = [
                        msgspec.structs.replace(title, page=min(max(title.page, 1), pages))
                        for title in read_titles(dataset.root / file, file)
                    ]
        return found

    return _LISTED.get(dataset.fingerprint, work)


def bookmarks(path: Path) -> list[Title]:
    """One that leads to no page takes the page of the one before it."""
    import pypdfium2.raw as raw

    from templateleak_core.titles.reading import opened

    titles, page = [], 1
    with opened(path) as document:
        for mark in document.get_toc(_DEEPEST):
            place = raw.FPDFBookmark_GetDest(document, mark) or raw.FPDFAction_GetDest(
                document, raw.FPDFBookmark_GetAction(mark)
            )
            page = (raw.FPDFDest_GetDestPageIndex(document, place) + 1 if place else 0) or page
            with suppress(UnicodeError):
                if text := " ".join(printable(mark.get_title()).replace("\0", "").split()):
                    titles.append(Title(text, page, mark.level + 1))
    return sorted(titles, key=lambda title: title.page)
