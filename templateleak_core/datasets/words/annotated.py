"""The words that a data set's annotations give, for all pages at once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Floats, Ints, offsets_of
from templateleak_core.datasets.dataset import Dataset

_LETTER_SHAPE = 0.4
"""A letter's width over the height of its line."""


def annotated_words(dataset: Dataset) -> tuple[Ints, pa.Array, Floats]:
    """Each word's box, its text, and its corners in fractions of the page, in the boxes' order.

    A box that lists no words is cut at its spaces, with every letter as wide as the next. A tall
    box is taken to hold as many lines as would fill it.
    """
    boxes = dataset.boxes
    if boxes.texts is None:
        return np.zeros(0, np.int64), pa.array([], pa.large_string()), np.zeros((0, 4))
    texts, parts = boxes.texts.fill_null("").cast(pa.large_string()), []
    if boxes.words is not None:
        texts = pc.if_else(pc.list_value_length(boxes.words).fill_null(0).cast("bool"), "", texts)
        listed = boxes.words.flatten()
        parts.append(
            (
                pc.list_parent_indices(boxes.words).to_numpy(),
                listed.field("text").fill_null("").cast(pa.large_string()),
                np.nan_to_num(listed.field("place").flatten().to_numpy(False)).reshape(-1, 4),
            )
        )
    parts.append(_cut_at_spaces(texts, boxes.xywh[:, 3] / boxes.xywh[:, 2].clip(1e-9)))
    owners, within = (np.concatenate([part[column] for part in parts]) for column in (0, 2))
    words = pc.utf8_trim_whitespace(pa.concat_arrays([part[1] for part in parts]))
    kept = np.flatnonzero(pc.binary_length(words).to_numpy())
    kept = kept[np.argsort(owners[kept], kind="stable")]
    sizes = np.repeat(dataset.page_sizes, dataset.box_counts, axis=0)
    frames = (boxes.xywh / np.tile(sizes, 2)).astype(np.float32)[owners[kept]]
    corners = np.tile(frames[:, :2], 2) + within[kept] * np.tile(frames[:, 2:], 2)
    return owners[kept], words.take(kept), corners.clip(0, 1)


def _cut_at_spaces(texts: pa.Array, shapes: Floats) -> tuple[Ints, pa.Array, Floats]:
    """Each word's box, text, and corners within that box. A shape is a box's height over width."""
    pieces = pc.utf8_split_whitespace(texts)
    owners, words = pc.list_parent_indices(pieces).to_numpy(), pieces.flatten()
    lengths = pc.utf8_length(words).to_numpy()
    starts, firsts = offsets_of(lengths + 1), pieces.offsets.to_numpy()
    totals = (np.diff(starts[firsts]) - 1).clip(1)
    lines = np.floor(np.sqrt(_LETTER_SHAPE * totals * shapes) + 0.2).clip(
        1, np.diff(firsts).clip(1)
    )
    per_letter = (lines / totals)[owners]
    start = (starts[:-1] - starts[firsts[:-1]][owners]) * per_letter
    line = np.floor(start + lengths * per_letter / 2)
    within = np.empty((len(words), 4), np.float32)
    within[:, 0], within[:, 2] = start - line, start - line + lengths * per_letter
    within[:, 1], within[:, 3] = line / lines[owners], (line + 1) / lines[owners]
    return owners, words, within.clip(0, 1)
