"""How saved work names a page, so that it is found again wherever the data set has moved."""

import hashlib
import threading
import zlib
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import msgspec
import numpy as np

from templateleak_core._runtime.cache import MemoryCache
from templateleak_core._runtime.messages import printable
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.files.folders import suffix
from templateleak_core.datasets.files.images import is_tiff
from templateleak_core.datasets.opening import SHARD_SUFFIXES

_FOUND: MemoryCache[dict[str, int | None]] = MemoryCache(4)
_LOCK = threading.Lock()
_MOST_MARKS, _UNCHANGED_SHARE = 32, 0.25


class PageId(msgspec.Struct, frozen=True, array_like=True):
    """A page's identity in saved labels and corrections, stored as a JSON array."""

    name: str
    digest: str
    split: str
    """Tells apart pages that have the same name."""
    root: str
    marks: tuple[int, ...]
    """Checksums of some boxes. With `root`, they find a page whose boxes were edited since."""


def page_id(dataset: Dataset, page: int) -> str:
    name, split, root = dataset.page_name(page), dataset.split_name(page), str(dataset.root)
    marks = tuple(sorted(_box_checksums(dataset, page))[:_MOST_MARKS])
    identity = PageId(name, digest(dataset, page), split, printable(root), marks)
    return msgspec.json.encode(identity).decode()


def digest(dataset: Dataset, page: int) -> str:
    """Hash a page's boxes, or else its text or its file's size. It is stored: never change it."""
    boxes = _rounded_boxes(dataset, page)
    content = str(sorted(boxes))
    if not boxes and dataset.page_texts is not None and (text := dataset.page_texts[page].as_py()):
        content = text
    elif not boxes:
        (source,) = dataset.page_sources(np.array([page]))
        with suppress(OSError):
            if source.image:
                content = str((source.image_root / source.image).stat().st_size)
            elif suffix(source.file) in (".pdf", *SHARD_SUFFIXES) or dataset.pictured_pages[page]:
                content = str((source.root / source.file).stat().st_size)
    return hashlib.sha256(content.encode()).hexdigest()[:16]


def find_pages(dataset: Dataset, ids: Iterable[str]) -> dict[str, int]:
    """Map each page id to its row, leaving out those that the data set does not have."""
    found, wanted = _FOUND.get(dataset.fingerprint, dict), set(ids)
    with _LOCK:
        if new := {text: msgspec.json.decode(text, type=PageId) for text in wanted - found.keys()}:
            names, by_name = dataset.page_table["name"], defaultdict(list)
            saved = {one.name for one in new.values()}
            # A TIFF's first page may have been saved under the name of its file.
            named = names[names.isin(saved | {f"{name}#1" for name in saved if is_tiff(name)})]
            for page, name in zip(named.index.tolist(), named.tolist(), strict=True):
                for spelling in {name, name.removesuffix("#1")}:
                    by_name[spelling].append(page)
            found |= {text: _pick(dataset, one, by_name[one.name]) for text, one in new.items()}
        return {text: page for text in wanted if (page := found[text]) is not None}


def _pick(dataset: Dataset, wanted: PageId, named: list[int]) -> int | None:
    """Of pages with the right name, prefer one unchanged, then one edited, then one moved."""
    same = [page for page in named if digest(dataset, page) == wanted.digest]
    in_split = [page for page in named if dataset.split_name(page) == wanted.split]
    needed = max(1, _UNCHANGED_SHARE * len(wanted.marks))
    edited = [
        page
        for page in in_split
        if wanted.root == printable(str(dataset.root))
        and len(_box_checksums(dataset, page) & set(wanted.marks)) >= needed
    ]
    return next(iter([page for page in same if page in in_split] or edited or same), None)


def _box_checksums(dataset: Dataset, page: int) -> set[int]:
    """Return a checksum of each box. These are stored: never change them."""
    return {zlib.crc32(str(box).encode()) for box in _rounded_boxes(dataset, page)}


def _rounded_boxes(dataset: Dataset, page: int) -> list[list[int]]:
    boxes: list[list[int]] = np.rint(dataset.page_boxes(page) * 1000 + 1e-4).astype(int).tolist()
    return boxes
