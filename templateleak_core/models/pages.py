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
from templateleak_core.formats.registry import FORMATS, openers
from templateleak_core.phrases import counted, listed
from templateleak_core.workspace.memory import Memory

T = TypeVar("T")
_AHEAD = 32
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
        root = Path(os.fsdecode(self.root))
        sources = (
            PageSource(root, os.fsdecode(self.files[p]), self.positions[p], self.names[p])
            for p in pages
        )
        return map_ahead(
            lambda opener: prepare(image) if (image := opener()) else None,
            openers(self.format, sources, size),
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


def pages_digest(dataset: Dataset, split: str) -> str:
    """Names a split's pages in their order. Editing labels leaves it as it is."""
    return _DIGESTS.get(
        (dataset.fingerprint, split),
        lambda: hashlib.sha256(PageList.of(dataset, split).encode()).hexdigest()[:32],
    )
