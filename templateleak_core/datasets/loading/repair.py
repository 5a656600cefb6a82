"""Repair or reject each page and box of a file, and record in the findings what was done."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Flags, Floats, Ints, offsets_of, take_rows
from templateleak_core._runtime.messages import InputError, counted, listed, printable
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Reading
from templateleak_core.datasets.split_names import split_of_folders, split_of_path

MAX_BOXES_PER_PAGE = 1_000_000
_FOUR_TRUE = 0x01010101
"""Four true booleans viewed as one integer, which is far quicker to test than `all(axis=1)`."""
_OVERHANG = 1e-4
"""A box may pass the page's edge by this share of the page: rounding does that."""
_PAGE_COLUMNS = (
    *("positions", "names", "ids", "documents", "sizes", "images"),
    *("splits", "image_names", "frames", "labelled", "page_texts"),
)
_BOX_COLUMNS = ("xywh", "box_classes", "iscrowd", "clipped", "texts", "words")


@dataclass
class RepairedFile:
    """One file's usable pages, with their boxes in page order. Most fields are as in `Reading`."""

    path: str
    digest: str | None
    positions: Ints
    """Each page's place in the file, counting the pages that were rejected."""
    names: pa.Array
    ids: pa.Array
    documents: pa.Array
    sizes: Floats
    box_counts: Ints
    xywh: Floats
    box_classes: Ints
    iscrowd: Flags
    clipped: Flags
    unclipped: Floats
    """The clipped boxes as they were written."""
    class_ids: list[str]
    class_names: dict[str, str]
    images: Ints
    """Each page's index into the data set's image files, or -1."""
    texts: pa.Array | None
    words: pa.Array | None
    fields: dict[str, pa.Array]
    splits: pa.Array | None
    image_names: pa.Array
    frames: Ints
    labelled: Flags
    page_words: dict[int, pa.Array]
    page_texts: pa.Array | None
    side_files: dict[str, int]
    holds_pictures: bool
    typed_classes: bool
    numbers_pages: bool
    documents_are_ids: bool

    def take(self, pages: Ints, with_boxes: Flags | bool = True) -> "RepairedFile":
        """Return these pages, of which some may be repeated. Only some keep their boxes."""
        has_boxes = np.broadcast_to(with_boxes, len(pages))
        rows = take_rows(offsets_of(self.box_counts), pages[has_boxes])[1]
        clipped_rows = (np.cumsum(self.clipped) - 1)[rows[self.clipped[rows]]]
        changes: dict[str, Any] = {
            name: column.take(places, axis=0)
            if isinstance(column, np.ndarray)
            else column.take(places)
            for names, places in ((_PAGE_COLUMNS, pages), (_BOX_COLUMNS, rows))
            for name in names
            if (column := getattr(self, name)) is not None
        }
        new = {page: row for row, page in reversed(list(enumerate(pages.tolist())))}
        return replace(
            self,
            box_counts=self.box_counts[pages] * has_boxes,
            unclipped=self.unclipped[clipped_rows],
            fields={key: values.take(pages) for key, values in self.fields.items()},
            page_words={new[p]: words for p, words in self.page_words.items() if p in new},
            side_files={file: new[p] for file, p in self.side_files.items() if p in new},
            **changes,
        )

    def likely_splits(self, images: Sequence[str]) -> list[str | None]:
        """Return each page's split as far as it shows before all the files have been read."""
        by_path = split_of_folders(self.path) if self.digest else split_of_path(self.path)
        stated = [None] * len(self.names) if self.splits is None else self.splits.to_pylist()
        return [
            split or by_path or (split_of_folders(images[image]) if image >= 0 else None)
            for split, image in zip(stated, self.images.tolist(), strict=True)
        ]


class Pages:
    """The pages of all files, in order: each one's name, and its index into `files`."""

    def __init__(self, files: Sequence[RepairedFile]) -> None:
        self.files = files
        self.names = pa.concat_arrays([file.names for file in files])
        self.file_indices = np.repeat(np.arange(len(files)), [len(file.names) for file in files])
        self.images = np.concatenate([file.images for file in files])
        self.frames = np.concatenate([file.frames for file in files])

    def each(self, attribute: str) -> Flags:
        """Return, for each page, whether its file has a true value for this attribute."""
        return np.array([bool(getattr(file, attribute)) for file in self.files])[self.file_indices]


def repair(reading: Reading, images: Ints, findings: Findings) -> RepairedFile:
    """Return the file's usable pages and boxes. Every page must already have a size."""
    names = pc.replace_substring(reading.names, "\\", "/")
    is_named = pc.not_equal(names, "").fill_null(False).to_numpy(zero_copy_only=False)

    def warn(flags: Flags, noun: str, outcome: str, name: Callable[[int], str]) -> int:
        """Warn of the flagged pages or boxes, if there are any, and return how many."""
        rows = np.flatnonzero(flags)
        if len(rows):
            examples = listed(map(name, map(int, rows)), len(rows))
            count = counted(len(rows), noun)
            findings.warnings.append(f"{reading.file}: {count} {outcome}: {examples}.")
        return len(rows)

    def name_page(row: int) -> str:
        return str(names[row].as_py() or f"entry {row + 1}")

    def warn_boxes(flags: Flags, outcome: str) -> int:
        def name(row: int) -> str:
            page = int(reading.box_pages[row])
            return reading.name_box(row) + (f" on {name_page(page)}" if page >= 0 else "")

        return warn(flags, "box", outcome, name)

    findings.rejected_pages += warn(~is_named, "page", "rejected (unnamed or repeated)", name_page)

    xywh, pages = np.ascontiguousarray(reading.xywh), reading.box_pages
    keep = np.append(is_named, False)[pages]  # The appended False serves the page -1.
    rejected = warn_boxes(~keep, "rejected (on no listed page)")
    if rejected and (lost := len(np.unique(pages[~keep & (pages >= 0)]))):
        findings.reject(reading.file, f"it gives no name for {counted(lost, 'page')} with boxes")
    for valid, cause in (
        (np.isfinite(xywh).view(np.uint32)[:, 0] == _FOUR_TRUE, "the position is not four numbers"),
        (reading.box_classes >= 0, "no class"),
    ):
        rejected += warn_boxes(keep & ~valid, f"rejected ({cause})")
        keep &= valid

    inverted = keep & ((xywh[:, 2] < 0) | (xywh[:, 3] < 0))
    if inverted.any():
        xywh = xywh.copy()
        xywh[inverted, :2] += np.minimum(xywh[inverted, 2:], 0)
        xywh[inverted, 2:] = np.abs(xywh[inverted, 2:])

    unclipped = xywh
    xywh, clipped, outside = _clip(xywh, keep, reading.sizes, pages)
    rejected += warn_boxes(outside, "rejected (wholly outside the page)")
    keep &= ~outside
    warn_boxes(inverted & keep, "repaired (negative width or height)")
    warn_boxes(clipped, "repaired (clipped to the page)")
    warn_boxes(keep & ((xywh[:, 2] == 0) | (xywh[:, 3] == 0)), "kept with no area")
    findings.rejected_boxes += rejected
    findings.repaired_boxes += int((keep & (inverted | clipped)).sum())

    counts = np.bincount(pages[keep], minlength=len(is_named))
    if len(counts) and counts.max() > MAX_BOXES_PER_PAGE:
        page = name_page(int(counts.argmax()))
        raise InputError(f"{reading.file}: {page} has over {MAX_BOXES_PER_PAGE:,} boxes.")
    order: Ints | slice = slice(None)
    if rejected or (pages[1:] < pages[:-1]).any():
        order = np.flatnonzero(keep)[np.argsort(pages[keep], kind="stable")]
    texts, words = (
        column if column is None or isinstance(order, slice) else column.take(order)
        for column in (reading.texts, reading.words)
    )
    rows, hints = np.cumsum(is_named) - 1, pa.nulls(len(names), pa.string())
    if reading.image_names:
        hints = pa.array([hint and printable(hint) for hint in reading.image_names], pa.string())
    return RepairedFile(
        path=reading.file,
        digest=reading.digest,
        positions=np.flatnonzero(is_named),
        names=names.filter(is_named),
        ids=reading.ids.filter(is_named),
        documents=reading.documents.filter(is_named),
        sizes=reading.sizes[is_named],
        box_counts=counts[is_named],
        xywh=xywh[order],
        box_classes=reading.box_classes[order],
        iscrowd=(np.zeros_like(keep) if reading.crowd is None else reading.crowd)[order],
        clipped=clipped[order],
        unclipped=unclipped[order][clipped[order]],
        class_ids=reading.class_ids,
        class_names=reading.class_names,
        images=images[is_named],
        texts=texts,
        words=words,
        fields={key: values.filter(is_named) for key, values in reading.fields.items()},
        splits=None if reading.splits is None else reading.splits.filter(is_named),
        image_names=hints.filter(is_named),
        frames=np.zeros(is_named.sum(), int)
        if reading.frames is None
        else reading.frames[is_named],
        labelled=np.broadcast_to(reading.labelled, len(is_named))[is_named],
        page_words={int(rows[p]): w for p, w in reading.page_words.items() if is_named[p]},
        page_texts=None if reading.page_texts is None else reading.page_texts.filter(is_named),
        side_files={file: int(rows[p]) for file, p in reading.side_files.items() if is_named[p]},
        holds_pictures=reading.holds_pictures,
        typed_classes=reading.typed_classes,
        numbers_pages=reading.numbers_pages,
        documents_are_ids=reading.documents_are_ids,
    )


def _clip(xywh: Floats, keep: Flags, sizes: Floats, pages: Ints) -> tuple[Floats, Flags, Flags]:
    """Return the boxes clipped to their pages, which were clipped, and which lie wholly outside."""
    clipped, outside = np.zeros_like(keep), np.zeros_like(keep)
    if not keep.any():
        return xywh, clipped, outside
    with np.errstate(invalid="ignore", over="ignore"):
        for axis in (0, 1):
            start, side = xywh[:, axis], sizes[:, axis]
            limit = side[0] if side.min() == side.max() else side[pages]
            slack = limit * _OVERHANG
            clipped |= keep & ((start < -slack) | (start + xywh[:, axis + 2] > limit + slack))
        rows = np.flatnonzero(clipped)
        if not len(rows):
            return xywh, clipped, outside
        limits = sizes[pages[rows]]
        low, high = xywh[rows, :2], xywh[rows, :2] + xywh[rows, 2:]
    outside[rows] = (((low >= limits) & (high > limits)) | ((high <= 0) & (low < 0))).any(axis=1)
    low, high = np.clip(low, 0, limits), np.clip(high, 0, limits)
    xywh = xywh.copy()
    xywh[rows] = np.hstack([low, high - low])
    return xywh, clipped & ~outside, outside
