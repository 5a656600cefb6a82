"""Repair or reject each page and box of a file, and record in the findings what was done."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core.datasets.dataset import Findings
from templateleak_core.datasets.formats.base import Reading

MAX_BOXES_PER_PAGE = 1_000_000
_FOUR_TRUE = 0x01010101
"""Four true booleans viewed as one integer, which is far quicker to test than `all(axis=1)`."""
_OVERHANG = 1e-4
"""A box may pass the page's edge by this share of the page: rounding does that."""


@dataclass(frozen=True)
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


class Pages:
    """The pages of all files, in order: each one's name, and its index into `files`."""

    def __init__(self, files: Sequence[RepairedFile]) -> None:
        self.files = files
        self.names = pa.concat_arrays([file.names for file in files])
        self.file_indices = np.repeat(np.arange(len(files)), [len(file.names) for file in files])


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
