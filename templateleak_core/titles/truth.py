"""The true titles of a data set's PDFs: from their lists, or from their bookmarks."""

from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from templateleak_core._runtime.cache import MemoryCache
from templateleak_core._runtime.messages import InputError, printable
from templateleak_core.datasets.dataset import Dataset, Title
from templateleak_core.datasets.formats.fintoc import read_titles

_MAX_DEPTH = 15
_LISTED: MemoryCache[dict[int, list[Title]]] = MemoryCache(3)


def listed_titles(dataset: Dataset) -> dict[int, list[Title]]:
    """Return the titles in the data set's lists, by file index, with pages clamped to the PDF's.

    A missing or bad list is left out silently, since loading the data set has warned about it.
    """

    def read() -> dict[int, list[Title]]:
        lists, found = dataset.title_files or {}, {}
        for index, pages in enumerate(np.diff(dataset.file_starts).tolist() if lists else ()):
            if pages and (file := lists.get(dataset.files[index])):
                with suppress(InputError):
                    found[index] = [
                        msgspec.structs.replace(title, page=min(max(title.page, 1), pages))
                        for title in read_titles(dataset.root / file, file)
                    ]
        return found

    return _LISTED.get(dataset.fingerprint, read)


def bookmarks(path: Path) -> list[Title]:
    """Return a PDF's bookmarks as titles. One that has no page takes that of the one before."""
    import pypdfium2.raw as raw

    from templateleak_core.titles.reading import open_pdf

    titles, page = [], 1
    with open_pdf(path) as document:
        for mark in document.get_toc(_MAX_DEPTH):
            destination = raw.FPDFBookmark_GetDest(document, mark) or raw.FPDFAction_GetDest(
                document, raw.FPDFBookmark_GetAction(mark)
            )
            page = (
                raw.FPDFDest_GetDestPageIndex(document, destination) + 1 if destination else 0
            ) or page
            with suppress(UnicodeError):
                if text := " ".join(printable(mark.get_title()).replace("\0", "").split()):
                    titles.append(Title(text, page, mark.level + 1))
    return sorted(titles, key=lambda title: title.page)
