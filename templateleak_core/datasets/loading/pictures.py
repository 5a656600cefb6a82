"""Find the pages whose file is in another split as well, or was made from one picture."""

import hashlib
import os
import posixpath
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Ints, in_several
from templateleak_core._runtime.phrases import counted, listed, printable
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.files.folders import common_tail
from templateleak_core.datasets.files.images import image_path, without_image_suffix
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Reading
from templateleak_core.datasets.split_names import outer_split, split_of_folders, split_of_path

# MERGED: Find each page's image among the files that the data set has.

NONE, _UNCLEAR = -1, -2


class Pictures:
    """Only listed files are ever matched, so no name in a data set can lead outside `root`."""

    def __init__(self, root: Path, files: Sequence[str]) -> None:
        self.root, self.files = root, files
        self._paths = [_plain(file) for file in files]
        self._by_stem: dict[str, list[int]] = {}
        for index, path in enumerate(self._paths):
            self._by_stem.setdefault(_stem(path), []).append(index)

    def attach(self, reading: Reading, findings: Findings) -> Ints:
        """Each page's index into `files`. Pages that their format names loosely take that name."""
        found = np.full(len(reading.names), NONE)
        if not self.files:
            return found
        names, near = reading.names.to_pylist(), _plain(reading.file)
        hints = reading.image_names or [None] * len(names)
        stated = [None] * len(names) if reading.splits is None else reading.splits.to_pylist()
        homes = {split_of_path(reading.file), outer_split(reading.file)} - {None}
        repeats = Counter(names)
        for page, (name, hint, split) in enumerate(zip(names, hints, stated, strict=True)):
            # A stated split may cut across the image folders, unless names restart in each split.
            splits, strict = ({split}, repeats[name] > 1) if split else (homes, bool(homes))
            # A hint with folders is the image's stated path. A bare one may be stale.
            for wanted in filter(None, (hint, name) if "/" in (hint or "") else (name, hint)):
                if found[page] == NONE:
                    found[page] = self._find(_plain(wanted), near, splits, strict)
            if (
                (index := found[page]) >= 0
                and reading.named_by_image
                and _stem(_plain(name or "")) == _stem(self._paths[index])
            ):
                names[page] = printable(posixpath.basename(self.files[index]))
        if unclear := [str(names[page]) for page in np.flatnonzero(found == _UNCLEAR)]:
            findings.warnings.append(
                f"{reading.file}: {counted(len(unclear), 'page')} left with no image, since "
                f"several have the name: {listed(unclear, len(unclear))}."
            )
        if reading.named_by_image:
            reading.names = pa.array(names, pa.string())
        return found.clip(NONE)

    def _find(self, name: str, near: str, splits: Collection[str | None], strict: bool) -> int:
        """If `strict`, another split's image counts only when the name has its folder."""
        fits, folders = {}, name.split("/")[:-1]
        for index in self._by_stem.get(_stem(name), ()):
            path, own = self._paths[index], split_of_folders(self.files[index])
            tail = common_tail(folders, path.split("/")[:-1])
            if tail or not (strict and own and own not in splits):
                closeness = len(posixpath.commonprefix([path, near + "/"]).rpartition("/")[0])
                exact = posixpath.basename(path) == posixpath.basename(name)
                fits[index] = tail, own in splits, closeness, exact, -path.count("/")
        top = max(fits.values(), default=None)
        best = [index for index, fit in fits.items() if fit == top]
        same_place = len({self._paths[index].rpartition("/")[0] for index in best}) == 1
        return best[0] if same_place else _UNCLEAR if best else NONE


def _plain(path: str) -> str:
    return unicodedata.normalize("NFC", printable(path)).replace("\\", "/").casefold()


def _stem(path: str) -> str:
    return without_image_suffix(path.rpartition("/")[2])


_TAIL_BYTES = 512
_ROBOFLOW = r"(?i)^(?:.*/)?(?P<source>.+?)(?:_(?:jpe?g|png|tiff?|bmp|webp))?\.rf\.[0-9a-z]+"


def source_images(names: pd.Series) -> Ints:
    """Roboflow exports each copy of `scan.jpg`, augmented or not, as `scan_jpg.rf.<hash>.jpg`."""
    if not names.str.contains(".rf.", regex=False).any():
        return np.full(len(names), -1)
    sources = pc.struct_field(pc.extract_regex(pa.array(names.array), _ROBOFLOW), "source")
    return pd.factorize(pd.Series(sources, dtype="str"))[0]


def copied_images(pictures: Pictures, images: Ints, splits: Ints, progress: Progress) -> Ints:
    """A number that copies share, or -1. Only files whose size and end agree are read whole."""
    copies = np.full(len(images), -1)
    pages = np.flatnonzero(images >= 0)

    def size(image: str) -> object:
        return os.stat(os.path.join(pictures.root, image)).st_size or None

    def end(image: str) -> object:
        if (path := image_path(pictures.root, image, fetch=False)) is None:
            return None
        with path.open("rb") as file:
            length = file.seek(0, os.SEEK_END)
            file.seek(max(length - _TAIL_BYTES, 0))
            return hash((length, file.read()))

    def digest(image: str) -> object:
        with (pictures.root / image).open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    def look(mark: Callable[[str], object], done: int, image: str) -> object:
        if done % 500 == 0:
            progress("Looking for copies of images", done / len(pages))
        try:
            return mark(image)
        except OSError:
            return None

    for mark in (size, end, digest):
        if not len(pages):
            return copies
        files = (pictures.files[image] for image in images[pages].tolist())
        marks = pd.Series([look(mark, done, file) for done, file in enumerate(files)], dtype=object)
        groups = pd.factorize(marks)[0]
        keep = (groups >= 0) & in_several(groups + 1, splits[pages])
        pages, groups = pages[keep], groups[keep]
    copies[pages] = groups
    return copies
