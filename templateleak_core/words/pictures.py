"""Read pages' text layers and pictures in worker processes, through the cache.

A first, quick pass takes each text layer that stands for its page, and hashes the other pages'
pictures. OCR is then run once for each picture that the cache does not hold, so a copy, a renamed
file and an export cost nothing, and an interrupted run goes on where it stopped.
"""

import hashlib
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial

import msgspec
import numpy as np
from cachetools import LRUCache
from PIL import Image

from templateleak_core.arrays import Ints
from templateleak_core.dataset import Dataset
from templateleak_core.execution.task import Failure
from templateleak_core.formats.base import PageSource
from templateleak_core.formats.per_file import each_page
from templateleak_core.formats.registry import FORMATS, openers, page_sources
from templateleak_core.paths import stamp
from templateleak_core.phrases import counted, time_left
from templateleak_core.progress import Progress
from templateleak_core.words.page import PICTURE_SIDE, PageWords, Source
from templateleak_core.workspace.cache import key
from templateleak_core.workspace.file_cache import FileCache

VERSION = 1
"""Raise it whenever the same page would give other words."""
_CHECKED_SIDE = 1100
_RECENT: LRUCache[str, PageWords] = LRUCache(10_000)
"""What OCR has read in this process, for work that does without the cache on disk."""
_LOCK = threading.Lock()

Glance = PageWords | str
"""A page's words, or else the hash of the picture that OCR has to read."""


def glance_at(dataset: Dataset, pages: Ints, cache: bool, progress: Progress) -> list[Glance]:
    """The quick pass over these pages, which must be in rising order."""
    sources = page_sources(dataset, pages)
    paths = [own.image_root / own.image if own.image else own.root / own.file for own in sources]
    names = [
        f"{path}#{own.position * (not own.image)}" for path, own in zip(paths, sources, strict=True)
    ]
    with ExitStack() as stack:
        name = key(VERSION, str(dataset.root))
        saved = stack.enter_context(closing(FileCache("text-layers", name))) if cache else None
        stamps = [stamp([path]) for path in paths] if saved else []
        stored = [saved and saved.get(name, stamps[place]) for place, name in enumerate(names)]
        found = [msgspec.msgpack.decode(own, type=Glance) if own else "" for own in stored]
        new = np.flatnonzero([not own for own in stored])
        results = each_page(dataset, pages[new], partial(_glance, dataset.format))
        step = "Reading text layers" if FORMATS[dataset.format].text_layer else "Opening pictures"
        for done, (place, result) in enumerate(zip(new, results, strict=True)):
            progress(step, done / len(new))
            found[place] = PageWords(Source.FAILED) if isinstance(result, Failure) else result
            if saved and not isinstance(result, Failure):
                saved.put(names[place], stamps[place], msgspec.msgpack.encode(result))
    return found


def recognise(
    dataset: Dataset, hashes: dict[int, str], cache: bool, progress: Progress, *, skim: bool
) -> dict[int, PageWords]:
    """OCR for these pages, each given with the hash of its picture."""
    depth = "skim" if skim else "all"
    wanted = {f"{own} {depth}": page for page, own in sorted(hashes.items(), reverse=True)}
    with ExitStack() as stack:
        saved = stack.enter_context(closing(FileCache("ocr", key(VERSION)))) if cache else None
        found = {}
        for name in wanted:
            if saved and (content := saved.get(name, "")):
                found[name] = msgspec.msgpack.decode(content, type=PageWords)
            elif not saved:
                with _LOCK:
                    found |= {name: _RECENT[name]} if name in _RECENT else {}
        new = sorted((page, name) for name, page in wanted.items() if name not in found)
        pages = np.array([page for page, _ in new], np.int64)
        results = each_page(dataset, pages, partial(_recognise, dataset.format, skim), slow=True)
        for (_, name), result in zip(new, _timed(results, len(new), progress), strict=True):
            found[name] = PageWords(Source.FAILED) if isinstance(result, Failure) else result
            if found[name].source != Source.FAILED:
                if saved:
                    saved.put(name, "", msgspec.msgpack.encode(result))
                with _LOCK:
                    _RECENT[name] = found[name]
    return {page: found[f"{own} {depth}"] for page, own in hashes.items()}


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


def _glance(format_name: str, pages: list[PageSource]) -> list[Glance]:
    format, found = FORMATS[format_name], list[Glance]()
    for page, opener in zip(pages, openers(format_name, pages, _CHECKED_SIDE), strict=True):
        if (image := opener()) is None:
            found.append(PageWords(Source.FAILED))
        else:
            words = _trusted_layer(format_name, page, image) if format.text_layer else None
            found.append(words or _hash(image))
    return found


def _trusted_layer(format_name: str, page: PageSource, image: Image.Image) -> PageWords | None:
    from templateleak_core.words import text_layer
    from templateleak_core.words.ink import is_blank

    format = FORMATS[format_name]
    layer = format.text_layer(page) if format.text_layer else None
    if layer is None or not text_layer.covers_page(layer, image):
        return PageWords(Source.BLANK) if is_blank(np.asarray(image.convert("L"))) else None
    if text_layer.looks_like_language(layer) or text_layer.says_what_is_printed(
        layer, format.image(page, PICTURE_SIDE) or image
    ):
        return PageWords.of(Source.TEXT_LAYER, *layer)
    return None


def _hash(image: Image.Image) -> str:
    return hashlib.sha256(str(image.size).encode() + image.tobytes()).hexdigest()[:32]


def _recognise(format_name: str, skim: bool, pages: list[PageSource]) -> list[PageWords]:
    from templateleak_core.words.ocr import read_picture

    images = (opener() for opener in openers(format_name, pages, PICTURE_SIDE))
    return [read_picture(own, skim=skim) if own else PageWords(Source.FAILED) for own in images]
