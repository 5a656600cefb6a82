"""Find each page's image among the files that the data set has."""

import posixpath
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from templateleak_core.arrays import Ints
from templateleak_core.formats.base import Reading
from templateleak_core.formats.images import without_image_suffix
from templateleak_core.formats.split_names import split_of_folders, split_of_path
from templateleak_core.formats.text import printable

NONE = -1


class Pictures:
    """Only listed files are ever matched, so no name in a data set can lead outside `root`."""

    def __init__(self, root: Path, files: Sequence[str]) -> None:
        self.root, self.files = root, files
        self._paths = [_plain(file) for file in files]
        self._by_stem: dict[str, list[int]] = {}
        for index, path in enumerate(self._paths):
            self._by_stem.setdefault(_stem(path), []).append(index)

    def attach(self, reading: Reading) -> Ints:
        """Each page's index into `files`. Pages that their format names loosely take that name."""
        found = np.full(len(reading.names), NONE)
        if not self.files:
            return found
        names, near = reading.names.to_pylist(), _plain(reading.file)
        hints = reading.image_names or [None] * len(names)
        home = split_of_path(reading.file)
        for page, (name, hint) in enumerate(zip(names, hints, strict=True)):
            # A hint with folders is the image's stated path. A bare one may be stale.
            for wanted in filter(None, (hint, name) if "/" in (hint or "") else (name, hint)):
                if (index := self._find(_plain(wanted), near, home)) != NONE:
                    found[page] = index
                    if reading.named_by_image and _stem(_plain(name or "")) == _stem(
                        self._paths[index]
                    ):
                        names[page] = printable(posixpath.basename(self.files[index]))
                    break
        if reading.named_by_image:
            reading.names = pa.array(names, pa.string())
        return found

    def _find(self, name: str, near: str, split: str | None) -> int:
        def fit(index: int) -> tuple[int, bool, int, bool]:
            path = self._paths[index]
            own = split_of_folders(self.files[index])
            stated = "/" in name and f"/{path}".endswith(f"/{name.lstrip('./')}")
            # Names may restart in each split, so another split's image counts only by its path.
            if split and own and own != split and not stated:
                return -1, False, 0, False
            closeness = len(posixpath.commonprefix([path, near + "/"]).rpartition("/")[0])
            exact = posixpath.basename(path) == posixpath.basename(name)
            return stated, own == split, closeness, exact

        fits = {index: fit(index) for index in self._by_stem.get(_stem(name), ())}
        best = max(fits, key=fits.__getitem__, default=NONE)
        return best if best != NONE and fits[best][0] >= 0 else NONE


def _plain(path: str) -> str:
    return unicodedata.normalize("NFC", printable(path)).replace("\\", "/").casefold()


def _stem(path: str) -> str:
    return without_image_suffix(path.rpartition("/")[2])
