"""The words that a data set's annotations give, for all pages at once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Floats, Ints, offsets_of
from templateleak_core.datasets.dataset import Dataset

_LETTER_ASPECT = 0.4
"""A letter's width over the height of its line."""


def annotated_words(dataset: Dataset) -> tuple[Ints, pa.Array, Floats]:
    """Return each word's box row, text, and corners in fractions of the page, in box order.

    A box that lists no words is split at its spaces, with every letter as wide as the next. A tall
    box is taken to hold as many lines as would fill it.
    """
    boxes = dataset.boxes
    if boxes.texts is None:
        return np.zeros(0, np.int64), pa.array([], pa.large_string()), np.zeros((0, 4))
    texts, parts = boxes.texts.fill_null("").cast(pa.large_string()), []
    if boxes.words is not None:
        texts = pc.if_else(pc.list_value_length(boxes.words).fill_null(0).cast("bool"), "", texts)
        stated = boxes.words.flatten()
        stated_texts = stated.field("text").fill_null("").cast(pa.large_string())
        places = np.nan_to_num(stated.field("place").flatten().to_numpy(False)).reshape(-1, 4)
        parts.append((pc.list_parent_indices(boxes.words).to_numpy(), stated_texts, places))
    parts.append(_split_at_spaces(texts, boxes.xywh[:, 3] / boxes.xywh[:, 2].clip(1e-9)))
    word_boxes, within = (np.concatenate([part[column] for part in parts]) for column in (0, 2))
    words = pc.utf8_trim_whitespace(pa.concat_arrays([part[1] for part in parts]))
    kept = np.flatnonzero(pc.binary_length(words).to_numpy())
    kept = kept[np.argsort(word_boxes[kept], kind="stable")]
    sizes = np.repeat(dataset.page_sizes, dataset.box_counts, axis=0)
    outer = (boxes.xywh / np.tile(sizes, 2)).astype(np.float32)[word_boxes[kept]]
    corners = np.tile(outer[:, :2], 2) + within[kept] * np.tile(outer[:, 2:], 2)
    return word_boxes[kept], words.take(kept), corners.clip(0, 1)


def _split_at_spaces(texts: pa.Array, aspects: Floats) -> tuple[Ints, pa.Array, Floats]:
    """Return each word's box row, text, and corners within the box. Aspects are height / width."""
    pieces = pc.utf8_split_whitespace(texts)
    word_boxes, words = pc.list_parent_indices(pieces).to_numpy(), pieces.flatten()
    lengths = pc.utf8_length(words).to_numpy()
    starts, first_words = offsets_of(lengths + 1), pieces.offsets.to_numpy()
    letters = (np.diff(starts[first_words]) - 1).clip(1)
    max_lines = np.diff(first_words).clip(1)
    lines = np.floor(np.sqrt(_LETTER_ASPECT * letters * aspects) + 0.2).clip(1, max_lines)
    per_letter = (lines / letters)[word_boxes]
    start = (starts[:-1] - starts[first_words[:-1]][word_boxes]) * per_letter
    line = np.floor(start + lengths * per_letter / 2)
    within = np.empty((len(words), 4), np.float32)
    within[:, 0], within[:, 2] = start - line, start - line + lengths * per_letter
    within[:, 1], within[:, 3] = line / lines[word_boxes], (line + 1) / lines[word_boxes]
    return word_boxes, words, within.clip(0, 1)
