"""Each PDF's outline, read in processes of their own, and cached by file."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from pathlib import Path

import msgspec

from templateleak_core._runtime.cache import FileCache, key
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.files import stamp
from templateleak_core._runtime.phrases import printable
from templateleak_core._runtime.pool.executor import executor
from templateleak_core._runtime.pool.work import Failure, FileWork, file_seconds
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.dataset import Title
from templateleak_core.datasets.words.page import PageWords
from templateleak_core.datasets.words.pictures import scanned_pages
from templateleak_core.titles.model import TitleModel

VERSION = 2
"""Raise it whenever a file would give another outline, with a new default model too."""
_PAGE_SECONDS = 0.1
"""Allowed for each page, beyond what any file is."""


class Outline(msgspec.Struct, frozen=True, array_like=True):
    titles: list[Title]
    wordings: list[str]
    """For each title, what the headings signal compares."""
    problem: str = ""
    """Why the file gave no titles, as a sentence that names it."""
    crashed: bool = False


class Wanted(msgspec.Struct, frozen=True):
    file: str
    pages: int
    titles: list[Title] | None = None
    """Its true ones, if they are to stand in for the model's."""


def seconds_for(pages: int) -> float:
    return file_seconds() + _PAGE_SECONDS * pages


def read_outlines(
    root: Path, wanted: Sequence[Wanted], model: TitleModel, cache: bool, progress: Progress
) -> Iterator[Outline]:
    stamps = [key(stamp([root / own.file]), msgspec.to_builtins(own.titles)) for own in wanted]
    with ExitStack() as stack:
        name = key(VERSION, str(root), model.digest(), file_seconds())
        saved = stack.enter_context(closing(FileCache("outlines", name))) if cache else None
        pairs = zip(wanted, stamps, strict=True)
        known = [saved.get(own.file, stamped) if saved else None for own, stamped in pairs]
        if new := [own for own, content in zip(wanted, known, strict=True) if not content]:
            limit = seconds_for(max(own.pages for own in new))
            task = FileWork(partial(_outline, root, model), (root,), 1, seconds=limit)
            unlisted = {own.file: own.pages for own in new if own.titles is None}
            scans = scanned_pages(root, unlisted, cache, progress)
            items = ((own, scans.get(own.file, {})) for own in new)
            results = stack.enter_context(executor(task)).map(items)
        done, total = 0, sum(own.pages for own in new)
        for own, own_stamp, content in zip(wanted, stamps, known, strict=True):
            if content:
                yield msgspec.msgpack.decode(content, type=Outline)
                continue
            progress("Finding titles", done / max(total, 1))
            done, found = done + own.pages, next(results)
            if isinstance(found, Failure):
                cause = f"{printable(own.file)}: was not read, because {found.cause}."
                found = Outline([], [], cause, True)
            if saved:
                saved.put(own.file, own_stamp, msgspec.msgpack.encode(found))
            yield found


def _outline(root: Path, model: TitleModel, item: tuple[Wanted, dict[int, PageWords]]) -> Outline:
    from templateleak_core.titles.detector import find_titles
    from templateleak_core.titles.numbering import wordings
    from templateleak_core.titles.reading import page_texts

    wanted, scans = item
    path = root / wanted.file
    try:
        titles = find_titles(path, model, scans=scans) if wanted.titles is None else wanted.titles
        texts = chain(page_texts(path), (" ".join(own.texts) for own in scans.values()))
        return Outline(titles, wordings(titles, texts))
    except InputError as error:
        return Outline([], [], printable(str(error).replace(str(path), wanted.file)))
