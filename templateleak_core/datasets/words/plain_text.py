"""Give words to pages that have only a text, with nothing to say where they lie.

The words are put in one column, a letter's width apart. Words that follow one another on two pages
are then in the same place on both, so the wording signal finds them, and line breaks change no
score. Templates are named after lines, though, so a word that starts one is a little taller.
docs/in-memory.md has the measurements behind this.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Floats, offsets_of
from templateleak_core.datasets.words.page import Source
from templateleak_core.datasets.words.table import WordTable

_LONGEST_LINE, _WRAPPED_LINE = 30, 5
"""A line of more words than the first has lost its breaks, and is cut into lines of the second."""
_LETTER_WIDTH = 0.99
"""Not quite a row's height, so that no distance falls exactly on one of the signal's limits."""


def plain_text_table(texts: pa.Array, page_sizes: Floats) -> WordTable:
    """Cut each page's text at its spaces. `page_sizes` has shape (pages, 2)."""
    lines = pc.split_pattern_regex(texts.cast(pa.large_string()), r"[\r\n]+")
    pieces = pc.utf8_split_whitespace(lines.flatten())
    lengths = pc.utf8_length(pieces.flatten()).to_numpy()
    kept = lengths > 0
    words, lengths = pieces.flatten().filter(kept), lengths[kept]
    word_lines = pc.list_parent_indices(pieces).to_numpy()[kept]
    pages = pc.list_parent_indices(lines).to_numpy()[word_lines]
    counts, longest = np.bincount(pages, minlength=len(texts)), np.ones(len(texts))
    np.maximum.at(longest, pages, lengths)
    offsets, rows, line_words = offsets_of(counts), np.arange(len(pages)), np.bincount(word_lines)
    in_line = rows - offsets_of(line_words)[word_lines]
    is_long = line_words[word_lines] > _LONGEST_LINE
    starts_line = np.where(is_long, in_line % _WRAPPED_LINE, in_line) == 0

    # A row's height is a power of two, so that a word's centre is exact whatever its height.
    aspects = page_sizes[:, 1] / page_sizes[:, 0]
    down = (2.0 ** -np.ceil(np.log2(np.maximum(counts, longest * aspects).clip(1))))[pages]
    half_width = _LETTER_WIDTH * down * aspects[pages] * lengths / 2
    centre, half = down * (rows - offsets[pages] + 0.5), down * np.where(starts_line, 0.5, 0.4375)
    corners = np.column_stack([0.5 - half_width, centre - half, 0.5 + half_width, centre + half])
    sources, boxes = np.full(len(texts), Source.PLAIN_TEXT, np.int8), np.full(len(words), -1)
    turns = np.zeros_like(sources)
    return WordTable(offsets, words, corners.astype(np.float32), boxes, sources, turns)
