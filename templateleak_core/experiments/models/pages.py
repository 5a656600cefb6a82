"""The pages that a job reads. It is told only where they are, so no model can see a label."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec
from PIL import Image

from templateleak_core._runtime.cache import MemoryCache
from templateleak_core._runtime.compiled import map_ahead
from templateleak_core._runtime.files import stamp
from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.opening import openers, picture_or_none
from templateleak_core.datasets.page_source import PageSource

T = TypeVar("T")
_AHEAD = 32
_DIGESTS: MemoryCache[str] = MemoryCache(16)


class PageList(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where a split's pages are: each list has an entry per page. Its encoding names jobs."""

    root: bytes
    format: str
    split: str
    files: list[bytes]
    """Bytes, since a file's name need not be valid Unicode."""
    positions: list[int]
    names: list[str]
    image_root: bytes
    images: list[bytes | None]
    wide: list[bool]
    frames: list[int] = []
    """Empty unless some page is a TIFF's later page."""

    @staticmethod
    def of(dataset: Dataset, split: str) -> "PageList":
        pages = dataset.split_pages(split)
        sources = dataset.page_sources(pages)
        return PageList(
            os.fsencode(dataset.root),
            dataset.format,
            split,
            [os.fsencode(source.file) for source in sources],
            [source.position for source in sources],
            dataset.page_table["name"].iloc[pages].tolist(),
            os.fsencode(dataset.image_root),
            [os.fsencode(source.image) if source.image else None for source in sources],
            [source.wide for source in sources],
            [source.frame for source in sources] if any(s.frame for s in sources) else [],
        )

    def __len__(self) -> int:
        return len(self.names)

    @property
    def folders(self) -> tuple[Path, Path]:
        """The data set's folder and the images' folder."""
        return Path(os.fsdecode(self.root)), Path(os.fsdecode(self.image_root))

    def pictures(
        self, pages: Sequence[int], size: int, prepare: Callable[[Image.Image], T]
    ) -> Iterator[T | None]:
        """Yield each page's prepared picture, or None. Other threads decode ahead of the reader."""
        return map_ahead(
            lambda opener: prepare(image) if (image := picture_or_none(opener)) else None,
            openers(self.sources(pages), size),
            _AHEAD,
        )

    def missing_warning(self, pages: Sequence[int], consequence: str) -> str:
        """Return the warning for pages with no image, or raise an error if no page has one."""
        names = listed((self.names[page] for page in pages), len(pages))
        if len(pages) == len(self):
            raise InputError(
                f"{os.fsdecode(self.root)}: no image was found for any page of the {self.split} "
                f"split, such as {self.names[0]}."
            )
        return f"No image for {counted(len(pages), f'{self.split} page')}, {consequence}: {names}."

    def stamp(self) -> str:
        """Return a hash that changes when the files that hold the pictures do."""
        pairs = zip(self.files, self.images, strict=True)
        paths = (os.path.join(*((self.image_root, i) if i else (self.root, f))) for f, i in pairs)
        return stamp(map(os.fsdecode, dict.fromkeys(paths)))

    def sources(self, pages: Sequence[int]) -> Iterator[PageSource]:
        root, image_root = self.folders
        for page in pages:
            file, image = os.fsdecode(self.files[page]), os.fsdecode(self.images[page] or b"")
            frame = self.frames[page] if self.frames else 0
            yield PageSource(
                root, file, self.positions[page], image_root, image or None, self.wide[page], frame
            )


def pages_digest(dataset: Dataset, split: str) -> str:
    """Return a hash of a split's pages in their order. Editing labels leaves it unchanged."""

    def digest() -> str:
        return hashlib.sha256(msgspec.msgpack.encode(PageList.of(dataset, split))).hexdigest()[:32]

    return _DIGESTS.get((dataset.fingerprint, split), digest)


def pictures_stamp(dataset: Dataset, splits: Sequence[str]) -> str:
    return "".join(PageList.of(dataset, split).stamp() for split in splits)
