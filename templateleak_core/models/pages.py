"""The pages that a job reads. It gets their whereabouts alone, so no model can see a label."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec
from PIL import Image

from templateleak_core.compiled import map_ahead
from templateleak_core.dataset import Dataset
from templateleak_core.errors import InputError
from templateleak_core.formats.base import PageSource
from templateleak_core.formats.images import find_image
from templateleak_core.formats.registry import FORMATS, openers
from templateleak_core.loading.source import stamp
from templateleak_core.phrases import counted, listed
from templateleak_core.workspace.memory import Memory

T = TypeVar("T")
_AHEAD, _STAMPED = 32, 500
_DIGESTS: Memory[str] = Memory(16)


class PageList(msgspec.Struct, frozen=True):
    root: bytes
    format: str
    split: str
    files: list[bytes]
    """Bytes, since a file's name need not be valid Unicode."""
    positions: list[int]
    names: list[str]

    @staticmethod
    def of(dataset: Dataset, split: str) -> "PageList":
        rows = dataset.page_table.iloc[dataset.split_pages(split)]
        files = [os.fsencode(file) for file in dataset.files]
        return PageList(
            os.fsencode(dataset.root),
            dataset.format,
            split,
            [files[file] for file in rows["file"].tolist()],
            rows["position"].tolist(),
            rows["name"].tolist(),
        )

    @staticmethod
    def read(path: Path) -> "PageList":
        return msgspec.msgpack.decode(path.read_bytes(), type=PageList)

    def __len__(self) -> int:
        return len(self.names)

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @property
    def rendered(self) -> bool:
        return FORMATS[self.format].rendered

    def pictures(
        self, pages: Sequence[int], size: int, prepare: Callable[[Image.Image], T]
    ) -> Iterator[T | None]:
        """Decoded and prepared on other threads, ahead of the reader. None for a missing one."""
        return map_ahead(
            lambda opener: prepare(image) if (image := opener()) else None,
            openers(self.format, self._sources(pages), size),
            _AHEAD,
        )

    def missing(self, pages: Sequence[int], consequence: str) -> str:
        """The warning for pages with no image. If that is all of them, it is an error."""
        names = listed((self.names[page] for page in pages), len(pages))
        if len(pages) == len(self):
            raise InputError(
                f"{os.fsdecode(self.root)}: no image was found for any page of the {self.split} "
                f"split, such as {self.names[0]}."
            )
        return f"No image for {counted(len(pages), f'{self.split} page')}, {consequence}: {names}."

    def stamp(self) -> str:
        """Changes when the pictures do. Of many image files, only an even spread is looked at."""
        spread = range(0, len(self), len(self) // _STAMPED + 1)
        images = [path for path in map(find_image, self._sources(spread)) if path]
        files = (os.path.join(self.root, file) for file in dict.fromkeys(self.files))
        return stamp(images or [Path(os.fsdecode(file)) for file in files])

    def _sources(self, pages: Sequence[int]) -> Iterator[PageSource]:
        root = Path(os.fsdecode(self.root))
        for p in pages:
            yield PageSource(root, os.fsdecode(self.files[p]), self.positions[p], self.names[p])


def pages_digest(dataset: Dataset, split: str) -> str:
    """Names a split's pages in their order. Editing labels leaves it as it is."""
    return _DIGESTS.get(
        (dataset.fingerprint, split),
        lambda: hashlib.sha256(PageList.of(dataset, split).encode()).hexdigest()[:32],
    )


def pictures_stamp(dataset: Dataset, splits: Sequence[str]) -> str:
    return "".join(PageList.of(dataset, split).stamp() for split in splits)
