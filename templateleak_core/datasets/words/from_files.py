"""Read words from pages' files, in worker processes and through the cache.

A quick first pass takes each text layer that can be trusted, and hashes the other pages' pictures.
OCR then runs once for each picture that the cache does not hold, so a copy, a renamed file and an
export cost nothing, and an interrupted run goes on where it stopped. A failure is never cached.
"""

import hashlib
import re
import threading
import time
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from cachetools import LRUCache
from PIL import Image
from rapidfuzz import fuzz

from templateleak_core._runtime.cache import FileCache, key
from templateleak_core._runtime.files import stamp
from templateleak_core._runtime.messages import Progress, counted, time_left
from templateleak_core._runtime.pool.work import Failure
from templateleak_core.datasets.opening import open_page
from templateleak_core.datasets.page_source import Opener, PageSource, TextLayer
from templateleak_core.datasets.pictures import map_pages
from templateleak_core.datasets.words.page import FAILED, PICTURE_SIDE, PageWords, Source

VERSION = 1
"""Raise it whenever the same page would give other words."""
_FIRST_PASS_SIDE = 1100
_RECENT: LRUCache[str, PageWords] = LRUCache(10_000)
"""What OCR has read in this process, for work that does without the cache on disk."""
_LOCK = threading.Lock()
_TRUSTED_WORD_COUNT = 60
"""A text layer with this many plausible words, over no large picture, is trusted unrendered."""

WordsOrHash = PageWords | str
"""A page's words, or else the hash of the picture that OCR has to read."""
_IGNORED_MARKS = 25
_SPOT_CHECKS = 8
_UNPRINTABLE = ("Cc", "Co", "Cn")
_VOWELS = re.compile("[aeiouy]")
_PLAUSIBLE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")


def read_text_layers(
    pages: Sequence[PageSource], cache: bool, progress: Progress
) -> list[WordsOrHash | Failure]:
    """Run the first pass. A file's pages must be together, and in the file's order."""
    if not pages:
        return []
    paths = [p.image_root / p.image if p.image else p.root / p.file for p in pages]
    places = [f"{page.position}" + (f".{page.frame}" if page.frame else "") for page in pages]
    names = [f"{path}#{place}" for path, place in zip(paths, places, strict=True)]
    step = "Reading text layers" if pages[0].is_pdf else "Opening pictures"
    with _open_cache("text-layers", key(VERSION, str(pages[0].root)), cache) as store:
        stamps = [stamp([path]) for path in paths] if store else []
        stored = [store and store.get(name, stamps[place]) for place, name in enumerate(names)]
        found: list[WordsOrHash | Failure] = [
            msgspec.msgpack.decode(data, type=WordsOrHash) if data else "" for data in stored
        ]
        new = [place for place, data in enumerate(stored) if not data]
        results = map_pages(
            [pages[place] for place in new], _FIRST_PASS_SIDE, _words_or_hash, progress
        )
        with closing(results):
            for done, (place, result) in enumerate(zip(new, results, strict=True)):
                found[place] = result
                if store and not isinstance(result, Failure):
                    store.put(names[place], stamps[place], msgspec.msgpack.encode(result))
                progress(step, done / len(new))
    return found


def run_ocr(
    pages: Sequence[PageSource],
    hashes: Sequence[str],
    cache: bool,
    progress: Progress,
    *,
    skim: bool,
) -> list[PageWords | Failure]:
    """Return each page's words by OCR. `hashes` are what the first pass gave for them."""
    with _open_cache("ocr", key(VERSION), cache and bool(pages)) as store:
        found, new = dict[str, PageWords | Failure](), dict[str, PageSource]()
        for page, digest in zip(pages, hashes, strict=True):
            known = _cached_words(store, f"{digest} skim")
            if not skim and (known is None or known.skimmed):
                known = _cached_words(store, f"{digest} all")
            if known:
                found[digest] = known
            else:
                new.setdefault(digest, page)
        work = map_pages(list(new.values()), PICTURE_SIDE, partial(_ocr_page, skim), slow=True)
        with closing(work):
            for digest, result in zip(new, _with_progress(work, len(new), progress), strict=True):
                found[digest] = result
                if not isinstance(result, Failure):
                    _cache_words(store, f"{digest} {'skim' if skim else 'all'}", result)
    return [found[digest] for digest in hashes]


def scanned_pages(
    root: Path, page_counts: dict[str, int], cache: bool, progress: Progress
) -> dict[str, dict[int, PageWords]]:
    """Return all the words of each PDF's scanned pages, by file and by page number from 0.

    If under a quarter of a PDF's pages need OCR, those are taken for figures, and are left out.
    A page that cannot be read is there too, with the source `FAILED`.
    """
    pages = [
        PageSource(root, file, position, root, None, False)
        for file, count in page_counts.items()
        for position in range(count)
    ]
    results = dict(zip(pages, read_text_layers(pages, cache, progress), strict=True))
    hashes = {page: result for page, result in results.items() if isinstance(result, str)}
    counts = Counter(page.file for page in hashes)
    scans = [page for page in hashes if 4 * counts[page.file] >= page_counts[page.file]]
    read = run_ocr(scans, [hashes[page] for page in scans], cache, progress, skim=False)
    failed = [pair for pair in results.items() if isinstance(pair[1], Failure)]
    found: dict[str, dict[int, PageWords]] = {file: {} for file in page_counts}
    for page, words in (*zip(scans, read, strict=True), *failed):
        found[page.file][page.position] = words if isinstance(words, PageWords) else FAILED
    return found


def _open_cache(kind: str, name: str, cache: bool) -> AbstractContextManager[FileCache | None]:
    return closing(FileCache(kind, name)) if cache else nullcontext()


def _cached_words(store: FileCache | None, name: str) -> PageWords | None:
    if store is None:
        with _LOCK:
            return _RECENT.get(name)
    content = store.get(name, "")
    return msgspec.msgpack.decode(content, type=PageWords) if content else None


def _cache_words(store: FileCache | None, name: str, words: PageWords) -> None:
    with _LOCK:
        _RECENT[name] = words
    if store:
        store.put(name, "", msgspec.msgpack.encode(words))


def _with_progress(
    results: Iterator[PageWords | Failure], total: int, progress: Progress
) -> Iterator[PageWords | Failure]:
    step, started = f"Reading {counted(total, 'page')} with OCR", time.monotonic()
    if total:
        progress(step, 0.0)
    for done, result in enumerate(results, 1):
        yield result
        left = (time.monotonic() - started) / done * (total - done)
        progress(f"{step}, {time_left(left)}" if done >= 4 else step, done / total)


def _words_or_hash(page: PageSource, opener: Opener) -> WordsOrHash:
    if not page.is_pdf:
        return _hash(opener())
    from templateleak_core.datasets.files.pdf_words import text_layer  # Loads pdfium.

    if (layer := text_layer(page)) is None:
        return _hash(opener())
    words = PageWords.of(Source.TEXT_LAYER, layer.texts, layer.corners, layer.turn)
    plausible = looks_like_language(layer)
    if plausible and not layer.may_be_scan and len(layer.texts) >= _TRUSTED_WORD_COUNT:
        return words
    trusted = covers_page(layer, image := opener()) and (
        plausible or matches_picture(layer, open_page(page, PICTURE_SIDE) or image)
    )
    return words if trusted else _hash(image)


def _hash(image: Image.Image) -> str:
    return hashlib.sha256(str(image.size).encode() + image.tobytes()).hexdigest()[:32]


def _ocr_page(skim: bool, page: PageSource, opener: Opener) -> PageWords:
    from templateleak_core.datasets.words.ocr import read_picture

    return read_picture(opener(), skim=skim)


def covers_page(layer: TextLayer, image: Image.Image) -> bool:
    """Whether the layer covers most of the print. A stamp or an archive's notice does not."""
    from templateleak_core.datasets.words.ink import marks_inside_and_outside  # Loads OpenCV.

    inside, outside = marks_inside_and_outside(np.asarray(image.convert("L")), layer.corners)
    return bool(layer.texts) and outside <= max(inside, _IGNORED_MARKS)


def looks_like_language(layer: TextLayer) -> bool:
    """Whether the text is plainly not garbled. A script that OCR does not read is trusted."""
    text = unicodedata.normalize("NFKD", " ".join(layer.texts))
    characters = Counter(text)

    def count(test: Callable[[str], bool]) -> int:
        return sum(times for char, times in characters.items() if test(char))

    broken = count(lambda char: char == "\ufffd" or unicodedata.category(char) in _UNPRINTABLE)
    if 20 * broken > len(text) or 3 * count(str.isalnum) < len(text):
        return False
    if 2 * count(lambda char: char.isalpha() and char > "\u036f") > count(str.isalpha):
        return True
    words = re.findall(r"[A-Za-z]{3,}", re.sub("[\u0300-\u036f]", "", text))
    plausible = [w for w in words if _PLAUSIBLE.fullmatch(w) and _VOWELS.search(w.lower())]
    vowels = len(_VOWELS.findall("".join(words).lower())) / max(sum(map(len, words)), 1)
    return len(plausible) >= 0.85 * len(words) and 0.33 < vowels < 0.55


def matches_picture(layer: TextLayer, image: Image.Image) -> bool:
    """Whether OCR reads a few of the layer's longer words from the picture as the layer does."""
    from templateleak_core.datasets.words.ocr import read_boxes

    lengths = np.array(list(map(len, layer.texts)))
    longer = np.flatnonzero(lengths >= np.median(lengths))
    chosen = longer[:: len(longer) // _SPOT_CHECKS + 1]
    printed = read_boxes(np.asarray(image.convert("L")), layer.corners[chosen], layer.turn)
    ratios = [
        fuzz.ratio(layer.texts[word].casefold(), text.casefold())
        for word, text in zip(chosen, printed, strict=True)
    ]
    return bool(np.median(ratios) >= 60)
