"""Find the outlines of many PDFs in child processes, and cache them by file."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import msgspec

from templateleak_core._runtime.cache import FileCache, key
from templateleak_core._runtime.files import stamp
from templateleak_core._runtime.messages import InputError, Progress, printable
from templateleak_core._runtime.pool.executor import executor
from templateleak_core._runtime.pool.work import Failure, FileWork, file_seconds
from templateleak_core.datasets.dataset import Title
from templateleak_core.datasets.words.from_files import scanned_pages
from templateleak_core.datasets.words.page import FAILED, PageWords, Source
from templateleak_core.titles.model import TitleModel

VERSION = 3
"""Raise it whenever a file would give another outline, as when the default model changes."""
_PAGE_SECONDS = 0.1
"""The time allowed for each page, on top of the limit for any file."""


class Outline(msgspec.Struct, frozen=True, array_like=True):
    titles: list[Title]
    wordings: list[str]
    """For each title, what the headings signal compares."""
    problem: str = ""
    """Why the file gave no titles, as a sentence that names it."""
    unread: list[int] = []
    """The pages, from 0, that could not be read. An outline with any is never cached."""
    cause: str = "its text could not be read from the PDF"


class OutlineRequest(msgspec.Struct, frozen=True):
    """A PDF whose outline is needed."""

    file: str
    pages: int
    titles: list[Title] | None = None
    """The true titles, if they are to be used in place of the model's."""


def time_limit(pages: int) -> float:
    """Return the time limit for finding the titles in a PDF of this many pages."""
    return file_seconds() + _PAGE_SECONDS * pages


def read_outlines(
    root: Path, pdfs: Sequence[OutlineRequest], model: TitleModel, cache: bool, progress: Progress
) -> Iterator[Outline]:
    """Yield each PDF's outline in order. One that cannot be read has a `problem` and no titles."""
    stamps = [key(stamp([root / pdf.file]), msgspec.to_builtins(pdf.titles)) for pdf in pdfs]
    with ExitStack() as stack:
        name = key(VERSION, str(root), model.digest(), file_seconds())
        saved = stack.enter_context(closing(FileCache("outlines", name))) if cache else None
        pairs = zip(pdfs, stamps, strict=True)
        cached = [saved.get(pdf.file, file_stamp) if saved else None for pdf, file_stamp in pairs]
        if new := [pdf for pdf, content in zip(pdfs, cached, strict=True) if not content]:
            limit = time_limit(max(pdf.pages for pdf in new))
            task = FileWork(partial(_outline, root, model), (root,), 1, seconds=limit)
            to_detect = {pdf.file: pdf.pages for pdf in new if pdf.titles is None}
            scans = scanned_pages(root, to_detect, cache, progress)
            items = ((pdf, scans.get(pdf.file, {})) for pdf in new)
            results = stack.enter_context(executor(task)).map(items)
        done, total = 0, sum(pdf.pages for pdf in new)
        for pdf, file_stamp, content in zip(pdfs, stamps, cached, strict=True):
            if content:
                yield msgspec.msgpack.decode(content, type=Outline)
                continue
            progress("Finding titles", done / max(total, 1))
            done, found = done + pdf.pages, next(results)
            if isinstance(found, Failure):
                problem = f"{printable(pdf.file)}: was not read, because {found.cause}."
                found = Outline([], [], problem, list(range(pdf.pages)), found.cause)
            if saved and not found.unread:
                saved.put(pdf.file, file_stamp, msgspec.msgpack.encode(found))
            yield found


def _outline(
    root: Path, model: TitleModel, item: tuple[OutlineRequest, dict[int, PageWords]]
) -> Outline:
    from templateleak_core.titles.detector import find_titles
    from templateleak_core.titles.document import NoText
    from templateleak_core.titles.reading import page_texts
    from templateleak_core.titles.wordings import wordings

    pdf, scans = item
    path = root / pdf.file
    unread = list(range(pdf.pages))
    try:
        texts = list(page_texts(path))
        for page, words in scans.items():
            texts[page] = None if words == FAILED else " ".join(words.texts) or texts[page]
        failed = [page for page, text in enumerate(texts) if text is None]
        titles = find_titles(path, model, scans=scans) if pdf.titles is None else pdf.titles
        return Outline(titles, wordings(titles, [text or "" for text in texts]), unread=failed)
    except InputError as error:
        if isinstance(error, NoText):  # Its pages are blank, unless they failed or are illegible.
            illegible = (page for page, words in scans.items() if words.source == Source.ILLEGIBLE)
            unread = sorted({*failed, *illegible})
        return Outline([], [], printable(str(error).replace(str(path), pdf.file)), unread)
