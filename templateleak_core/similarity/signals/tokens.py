"""Turn pages' words into the tokens that the wording signal compares, with initial weights."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Flags, Floats, Ints, Reals, offsets_of
from templateleak_core._runtime.compiled import kernel
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.table import WordTable
from templateleak_core.similarity.matching.anchors import MOST_REPEATS
from templateleak_core.similarity.signals.box_roles import printed_words
from templateleak_core.similarity.signals.spelling import correct_words

LABEL, PROSE, TABLE = 0, 1, 2
"""Kinds of token: in a short line, in a long one, or in a short one beside an amount or a date."""
_PROSE_LETTERS = 45
_NUMBER_WEIGHT = 0.5
_HEAD_WEIGHT = 3.0
"""A page's title and issuer are at its top, so weights fall from this to 1 over its first third."""
_SHORT_TABLE = 40
"""However long a page's tables are, they weigh no more than this many tokens."""
_MOST_TOKENS = 1500
_COUNTED = r"^(\pL[\pL\pM]{2,}|\pN{4,}|[\x{3040}-\x{30ff}\x{3400}-\x{9fff}\x{ac00}-\x{d7af}]+)$"
"""Words of three letters, numbers of four digits, and any Chinese, Japanese or Korean word."""


class Tokens(NamedTuple):
    """Page i has the rows `offsets[i]:offsets[i + 1]`, in order from its top as it is read."""

    offsets: Ints
    ids: Ints
    points: Reals
    """(tokens, 2): the centre, in the page's usual letter widths."""
    weights: Reals
    kinds: Ints
    words: Ints
    """The word that each token comes from, counted within the page."""


def tokenise(dataset: Dataset, table: WordTable) -> Tokens:
    """Tokenise every page, leaving out the words that the annotations call values."""
    encoded = table.texts.dictionary_encode()
    vocabulary, uses = encoded.dictionary, encoded.indices.to_numpy()
    # Accents are dropped and i is merged with l, as OCR confuses them.
    plain = pc.utf8_lower(pc.utf8_normalize(vocabulary, "NFKD"))
    plain = pc.utf8_normalize(pc.replace_substring_regex(plain, r"[\x{300}-\x{36f}]", ""), "NFC")
    split = pc.split_pattern_regex(pc.replace_substring(plain, "i", "l"), r"[^\pL\pN\pM]")
    pieces, piece_offsets = split.flatten(), split.offsets.to_numpy().astype(np.int64)
    parents = pc.list_parent_indices(split).to_numpy()
    lengths = pc.utf8_length(pieces).to_numpy().astype(np.int64)
    starts = offsets_of(lengths + 1)
    totals = (np.diff(starts[piece_offsets]) - 1).clip(1)
    centres = (starts[:-1] - starts[piece_offsets[:-1]][parents] + lengths / 2) / totals[parents]
    counted, numeric = _matches(pieces, _COUNTED), _matches(pieces, r"\pN")
    piece_uses = np.bincount(uses, minlength=len(vocabulary))[parents]
    ids = _token_ids(pieces, piece_uses, counted, numeric)
    counts, ids, points, weights, kinds, words = _build_tokens(
        table.offsets,
        uses,
        table.upright_corners(dataset.page_sizes),
        table.line_starts(dataset.page_sizes) | table.in_plain_text,  # Its breaks may be lost.
        printed_words(dataset, table),
        totals,
        np.bincount(parents, lengths * ~numeric, len(vocabulary)).astype(np.int64),
        _matches(vocabulary, r"\d[.,/]\d\d"),
        piece_offsets,
        ids,
        centres,
        np.where(numeric, _NUMBER_WEIGHT, 1.0),
    )
    return Tokens(offsets_of(counts), ids, points, weights, kinds, words)


def _matches(texts: pa.Array, pattern: str) -> Flags:
    return np.asarray(pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False))


def _token_ids(pieces: pa.Array, uses: Ints, counted: Flags, numeric: Flags) -> Ints:
    """Number each piece of a word by its corrected spelling, or give -1 if it does not count."""
    ids, letters = np.full(len(pieces), -1, np.int64), counted & ~numeric
    encoded = pieces.filter(letters).dictionary_encode()
    indices = encoded.indices.to_numpy()
    counts = np.bincount(indices, uses[letters], len(encoded.dictionary)).astype(np.int64)
    # By rank, so that nothing depends on the order of the files.
    ranks = pc.rank(encoded.dictionary).to_numpy().astype(np.int64)
    ids[letters] = ranks[correct_words(encoded.dictionary, counts)][indices]
    numbers = pc.rank(pieces.filter(counted & numeric), tiebreaker="dense").to_numpy()
    ids[counted & numeric] = len(ranks) + numbers.astype(np.int64)
    return ids


@kernel
def _build_tokens(
    offsets: Ints,
    uses: Ints,
    corners: Reals,
    line_starts: Flags,
    printed: Flags,
    lengths: Ints,
    letters: Ints,
    amounts: Flags,
    piece_offsets: Ints,
    piece_ids: Ints,
    piece_centres: Floats,
    piece_weights: Floats,
) -> tuple[Ints, Ints, Reals, Reals, Ints, Ints]:
    """Return each page's token count, then `Tokens`' columns. `uses` indexes the vocabulary."""
    room = 0
    for use in uses:
        for piece in range(piece_offsets[use], piece_offsets[use + 1]):
            room += piece_ids[piece] >= 0
    counts, repeats = np.zeros(len(offsets) - 1, np.int64), np.zeros(len(piece_ids) + 2, np.int64)
    ids, words, kinds = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.int8)
    points, weights = np.empty((room, 2), np.float32), np.empty(room, np.float32)
    made = 0
    for page in range(len(counts)):
        rows = slice(offsets[page], offsets[page + 1])
        terms, boxes, starts, counted = uses[rows], corners[rows], line_starts[rows], printed[rows]
        found = [(0, 0)][:0]
        for word in range(len(terms)):
            for piece in range(piece_offsets[terms[word]], piece_offsets[terms[word] + 1]):
                if piece_ids[piece] >= 0 and counted[word]:
                    found.append((word, piece))
                    repeats[piece_ids[piece]] += 1
        if not found:
            continue
        widths = np.empty(len(found))
        for place, (word, _) in enumerate(found):
            widths[place] = (boxes[word, 2] - boxes[word, 0]) / lengths[terms[word]]
        unit = max(np.sort(widths)[len(widths) // 2], 1e-6)
        kept = [(word, piece) for word, piece in found if repeats[piece_ids[piece]] <= MOST_REPEATS]
        for _, piece in found:
            repeats[piece_ids[piece]] = 0
        heights, line_letters = np.empty(len(terms)), np.zeros(len(terms) + 1, np.int64)
        lines = np.cumsum(starts)
        for word in range(len(terms)):
            heights[word] = (boxes[word, 1] + boxes[word, 3]) / 2 / unit
            line_letters[lines[word]] += letters[terms[word]]
        amount_heights = np.sort(np.append(heights[amounts[terms]], math.inf))
        order = np.argsort(np.array([heights[word] for word, _ in kept]), kind="mergesort")
        order = order[:_MOST_TOKENS]
        for place in order:
            word, piece = kept[place]
            y, top, bottom = heights[word], heights[kept[order[0]][0]], heights[kept[order[-1]][0]]
            x = boxes[word, 0] + piece_centres[piece] * (boxes[word, 2] - boxes[word, 0])
            in_table = amount_heights[np.searchsorted(amount_heights, y - 3)] < y + 3
            kinds[made] = PROSE if line_letters[lines[word]] >= _PROSE_LETTERS else TABLE * in_table
            near_top = max(1 - 3 * (y - top) / max(bottom - top, 1), 0)
            weights[made] = piece_weights[piece] * (1 + (_HEAD_WEIGHT - 1) * near_top)
            ids[made], words[made] = piece_ids[piece], word
            points[made, 0], points[made, 1] = x / unit, y
            made += 1
        counts[page], first, in_tables = len(order), made - len(order), 0
        for token in range(first, made):
            in_tables += kinds[token] == TABLE
        for token in range(first, made):
            if kinds[token] == TABLE and in_tables > _SHORT_TABLE:
                weights[token] *= _SHORT_TABLE / in_tables
    return counts, ids[:made], points[:made], weights[:made], kinds[:made], words[:made]
