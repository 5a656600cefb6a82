"""Find what a data set holds more than once: image files, page names and documents."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Flags, Ints, in_mixed_group, take_rows
from templateleak_core._runtime.messages import Progress, counted, listed
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.files.images import image_path

_TAIL_BYTES = 512
_ROBOFLOW = r"(?i)^(?:.*/)?(?P<source>.+?)(?:_(?:jpe?g|png|tiff?|bmp|webp))?\.rf\.[0-9a-z]+"


def source_images(names: pd.Series) -> Ints:
    """Return a number for each page that Roboflow's copies of one image share, or else -1.

    Roboflow exports each copy of `scan.jpg`, augmented or not, as `scan_jpg.rf.<hash>.jpg`.
    """
    if not names.str.contains(".rf.", regex=False).any():
        return np.full(len(names), -1)
    sources = pc.struct_field(pc.extract_regex(pa.array(names.array), _ROBOFLOW), "source")
    return pd.factorize(pd.Series(sources, dtype="str"))[0]


def copied_images(
    root: Path, files: Sequence[str], images: Ints, splits: Ints, progress: Progress
) -> Ints:
    """Return a number for each page that equal image files in several splits share, or else -1.

    `images` gives each page's index into `files`, or -1. A file is read whole only if its size and
    its last bytes equal those of a file in another split.
    """
    copies = np.full(len(images), -1)
    pages = np.flatnonzero(images >= 0)

    def size(image: str) -> object:
        return os.stat(os.path.join(root, image)).st_size or None

    def tail(image: str) -> object:
        if (path := image_path(root, image, fetch=False)) is None:
            return None
        with path.open("rb") as file:
            length = file.seek(0, os.SEEK_END)
            file.seek(max(length - _TAIL_BYTES, 0))
            return hash((length, file.read()))

    def digest(image: str) -> object:
        with (root / image).open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    def key_or_none(key: Callable[[str], object], done: int, image: int) -> object:
        if done % 500 == 0:
            progress("Looking for copies of images", done / len(pages))
        try:
            return key(files[image])
        except OSError:
            return None

    for key in (size, tail, digest):
        if not len(pages):
            return copies
        keys = [key_or_none(key, done, image) for done, image in enumerate(images[pages].tolist())]
        groups = pd.factorize(pd.Series(keys, dtype=object))[0]
        keep = (groups >= 0) & in_mixed_group(groups + 1, splits[pages])
        pages, groups = pages[keep], groups[keep]
    copies[pages] = groups
    return copies


def duplicate_warnings(dataset: Dataset, name_codes: Ints, across_splits: Flags) -> Iterator[str]:
    """Yield warnings about repeated page names, and about documents in more than one split.

    Pages with equal names have equal `name_codes`. `across_splits` marks names in several splits.
    """
    if across_splits.any():
        yield _names_across_splits(dataset, name_codes, np.flatnonzero(across_splits))
    if name_codes.max() + 1 < len(dataset):
        yield from _names_within_splits(dataset, name_codes)
    groups = dataset.shared_documents.groupby("identity")
    if len(groups):
        examples = (
            f"{' = '.join(parts['name'].unique())} ({', '.join(parts['split'].unique())})"
            for _, parts in groups
        )
        yield (
            f"{counted(len(groups), 'document')} found in more than one split, which is a leak "
            f"regardless of templates: {listed(examples, len(groups))}."
        )


def _names_across_splits(dataset: Dataset, name_codes: Ints, pages: Ints) -> str:
    names = dataset.page_table["name"]
    repeats = names.iloc[pages].unique()
    sentence = (
        f"{counted(len(repeats), 'page name')} found in more than one split: "
        f"{listed(repeats)}. A name alone does not make two pages the same document."
    )
    pages = pages[dataset.box_counts[pages] > 0]
    if len(pages):
        copied = in_mixed_group(
            _content_codes(dataset, name_codes, pages), dataset.page_splits[pages]
        )
        if len(copies := names.iloc[pages[copied]].unique()):
            sentence += (
                f" For {len(copies):,} of them, though, the size and every box also agree, so the "
                f"page itself is probably in both: {listed(copies)}."
            )
    return sentence


def _content_codes(dataset: Dataset, name_codes: Ints, pages: Ints) -> Ints:
    """Return equal numbers for annotated pages of one name and size with the same set of boxes."""
    offsets, rows = take_rows(dataset.boxes.offsets, pages)
    boxes = pd.DataFrame(dataset.boxes.xywh[rows]).assign(kind=dataset.boxes.classes[rows])
    hashes = pd.util.hash_pandas_object(boxes, index=False).to_numpy()
    table = pd.DataFrame(dataset.page_sizes[pages], columns=["width", "height"])
    table = table.assign(name=name_codes[pages], boxes=np.add.reduceat(hashes, offsets[:-1]))
    return np.asarray(table.groupby(list(table)).ngroup(), np.int64)


def _names_within_splits(dataset: Dataset, name_codes: Ints) -> Iterator[str]:
    files = dataset.page_table["file"].to_numpy(np.int64)
    relisted = in_mixed_group(pd.factorize(name_codes << 32 | dataset.page_documents)[0], files)
    for split in np.unique(dataset.page_splits[relisted]):
        pages = relisted & (dataset.page_splits == split)
        names, sources = dataset.page_table["name"][pages].unique(), np.unique(files[pages])
        yield (
            f"{counted(len(names), 'page name')} of {dataset.splits[split]} found in more than one "
            f"file ({listed((dataset.files[file] for file in sources), len(sources))}): "
            f"{listed(names)}. Each listing counts as a page, so if one file is a copy "
            "or a subset of another, move it out of the folder."
        )
