"""Read pages' text layers and pictures in worker processes, through the cache.

A first, quick pass takes each text layer that stands for its page, and hashes the other pages'
pictures. OCR is then run once for each picture that the cache does not hold, so a copy, a renamed
file and an export cost nothing, and an interrupted run goes on where it stopped.
"""

import hashlib
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from pathlib import Path

import msgspec
from cachetools import LRUCache
from PIL import Image

from templateleak_core._runtime.cache import FileCache, key
from templateleak_core._runtime.files import stamp
from templateleak_core._runtime.phrases import counted, time_left
from templateleak_core._runtime.pool.work import Failure
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.formats import pdf
from templateleak_core.datasets.page_source import Opener, PageReader, PageSource
from templateleak_core.datasets.pictures import each_page
from templateleak_core.datasets.words.page import PICTURE_SIDE, PageWords, Source
from templateleak_core.datasets.words.text_layer import (
    covers_page,
    looks_like_language,
    says_what_is_printed,
)

VERSION = 1
"""Raise it whenever the same page would give other words."""
_CHECKED_SIDE = 1100
_RECENT: LRUCache[str, PageWords] = LRUCache(10_000)
"""What OCR has read in this process, for work that does without the cache on disk."""
_LOCK = threading.Lock()
_FAILED = PageWords(Source.FAILED)
_PLAINLY_TYPED = 60
"""A page with no large picture and this many sound words need not be drawn to be trusted."""

Glance = PageWords | str
"""A page's words, or else the hash of the picture that OCR has to read."""


def glance_at(
    reader: PageReader, pages: Sequence[PageSource], cache: bool, progress: Progress
) -> list[Glance]:
    """The quick pass. A file's pages must be together, and in its own order."""
    if not pages:
        return []
    paths = [
        page.image_root / page.image if page.image else page.root / page.file for page in pages
    ]
    names = [f"{path}#{page.position}" for path, page in zip(paths, pages, strict=True)]
    step = "Reading text layers" if reader.text_layer else "Opening pictures"
    with _saved("text-layers", key(VERSION, str(pages[0].root)), cache) as saved:
        stamps = [stamp([path]) for path in paths] if saved else []
        stored = [saved and saved.get(name, stamps[place]) for place, name in enumerate(names)]
        found = [msgspec.msgpack.decode(own, type=Glance) if own else "" for own in stored]
        new = [place for place, own in enumerate(stored) if not own]
        with closing(
            each_page([pages[place] for place in new], partial(_glance, reader))
        ) as results:
            for done, (place, result) in enumerate(zip(new, results, strict=True)):
                found[place] = _FAILED if isinstance(result, Failure) else result
                if saved and found[place] != _FAILED:
                    saved.put(names[place], stamps[place], msgspec.msgpack.encode(result))
                progress(step, done / len(new))
    return found


def recognise(
    reader: PageReader,
    pages: Sequence[PageSource],
    hashes: Sequence[str],
    cache: bool,
    progress: Progress,
    *,
    skim: bool,
) -> list[PageWords]:
    """OCR for these pages, whose pictures have these hashes."""
    with _saved("ocr", key(VERSION), cache and bool(pages)) as saved:
        found, new = {}, dict[str, PageSource]()
        for page, name in zip(pages, hashes, strict=True):
            known = _recall(saved, f"{name} skim")
            if not skim and (known is None or known.skimmed):
                known = _recall(saved, f"{name} all")
            if known:
                found[name] = known
            else:
                new.setdefault(name, page)
        work = each_page(list(new.values()), partial(_recognise, reader, skim), slow=True)
        with closing(work):
            for name, result in zip(new, _timed(work, len(new), progress), strict=True):
                found[name] = _FAILED if isinstance(result, Failure) else result
                _remember(saved, f"{name} {'skim' if skim else 'all'}", found[name])
    return [found[name] for name in hashes]


def scanned_pages(
    root: Path, page_counts: dict[str, int], cache: bool, progress: Progress
) -> dict[str, dict[int, PageWords]]:
    """For each of these PDFs, all the words of its scanned pages, by their place from 0.

    In a typed document, the few pages that are mostly pictures are figures, and are left out.
    """
    pages = [
        PageSource(root, file, position, root, None, False)
        for file, count in page_counts.items()
        for position in range(count)
    ]
    pairs = zip(pages, glance_at(pdf.PAGE_READER, pages, cache, progress), strict=True)
    scans = {page: own for page, own in pairs if isinstance(own, str)}
    counts = Counter(page.file for page in scans)
    scans = {
        page: own for page, own in scans.items() if 4 * counts[page.file] >= page_counts[page.file]
    }
    found: dict[str, dict[int, PageWords]] = {file: {} for file in page_counts}
    words = recognise(
        pdf.PAGE_READER, list(scans), list(scans.values()), cache, progress, skim=False
    )
    for page, own in zip(scans, words, strict=True):
        found[page.file][page.position] = own
    return found


def _saved(kind: str, name: str, cache: bool) -> AbstractContextManager[FileCache | None]:
    return closing(FileCache(kind, name)) if cache else nullcontext()


def _recall(saved: FileCache | None, name: str) -> PageWords | None:
    if saved is None:
        with _LOCK:
            return _RECENT.get(name)
    content = saved.get(name, "")
    return msgspec.msgpack.decode(content, type=PageWords) if content else None


def _remember(saved: FileCache | None, name: str, words: PageWords) -> None:
    if words.source != Source.FAILED:
        with _LOCK:
            _RECENT[name] = words
        if saved:
            saved.put(name, "", msgspec.msgpack.encode(words))


def _timed(
    results: Iterator[PageWords | Failure], total: int, progress: Progress
) -> Iterator[PageWords | Failure]:
    step, started = f"Reading {counted(total, 'page')} with OCR", time.monotonic()
    if total:
        progress(step, 0.0)
    for done, result in enumerate(results, 1):
        yield result
        left = (time.monotonic() - started) / done * (total - done)
        progress(f"{step}, {time_left(left)}" if done >= 4 else step, done / total)


def _glance(reader: PageReader, pages: list[PageSource]) -> list[Glance]:
    pairs = zip(pages, reader.openers(pages, _CHECKED_SIDE), strict=True)
    return [_glance_at_page(reader, page, opener) for page, opener in pairs]


def _glance_at_page(reader: PageReader, page: PageSource, opener: Opener) -> Glance:
    layer = reader.text_layer(page) if reader.text_layer else None
    sound = layer is not None and looks_like_language(layer)
    words = layer and PageWords.of(Source.TEXT_LAYER, layer.texts, layer.corners, layer.turn)
    if layer and words and sound and not layer.over_picture and len(layer.texts) >= _PLAINLY_TYPED:
        return words
    if (image := opener()) is None:
        return _FAILED
    if (
        layer
        and words
        and covers_page(layer, image)
        and (sound or says_what_is_printed(layer, reader.image(page, PICTURE_SIDE) or image))
    ):
        return words
    return _hash(image)


def _hash(image: Image.Image) -> str:
    return hashlib.sha256(str(image.size).encode() + image.tobytes()).hexdigest()[:32]


def _recognise(reader: PageReader, skim: bool, pages: list[PageSource]) -> list[PageWords]:
    from templateleak_core.datasets.words.ocr import read_picture

    images = (opener() for opener in reader.openers(pages, PICTURE_SIDE))
    return [read_picture(own, skim=skim) if own else PageWords(Source.FAILED) for own in images]
