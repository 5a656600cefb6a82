"""Find the pages whose file is in another split as well, or was made from one picture."""

import hashlib
import os
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core.arrays import Ints, in_several
from templateleak_core.formats.images import image_path
from templateleak_core.loading.pictures import Pictures
from templateleak_core.progress import Progress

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
