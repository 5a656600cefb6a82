"""MinHash sketches and banded LSH, on datasketch: the paper's join, and keys for candidates."""

from itertools import pairwise

import numpy as np

from templateleak_core._runtime.arrays import Flags, Ints, offsets_of
from templateleak_core._runtime.messages import Progress
from templateleak_core.similarity.matching.candidates import Keys
from templateleak_core.similarity.matching.pairs import Pairs, Sink, reaches
from templateleak_core.similarity.matching.sets import TokenSets

PERMUTATIONS = 128
SCHEME = "affine32"
"""datasketch's family of hash permutations. It is part of the cache keys."""
RECALL_WEIGHTS = (0.05, 0.95)
"""The costs of a false and of a missed pair. Equal costs miss most pairs at the threshold."""

_HIGHEST_THRESHOLD = 0.95
"""datasketch cannot build an index near 1, where a single band would be best."""
_BATCH_PAIRS = 1 << 18
_SETS_PER_REPORT = 2048


def minhash_join(
    sets: TokenSets, floor: float, sink: Sink, progress: Progress, *, verify: bool
) -> None:
    """Stream LSH candidates, with their exact similarity.

    Verified, the index is tuned for recall and candidates below the floor are dropped. Unverified,
    it has datasketch's defaults and every candidate is a match, as in the paper.
    """
    from datasketch import MinHash, MinHashLSH

    index = MinHashLSH(
        threshold=min(floor, _HIGHEST_THRESHOLD),
        num_perm=PERMUTATIONS,
        weights=RECALL_WEIGHTS if verify else (0.5, 0.5),
    )
    rows = (sets.tokens[sets.offsets[i] : sets.offsets[i + 1]].tolist() for i in range(len(sets)))
    sketches = MinHash.generator(rows, num_perm=PERMUTATIONS, hashfunc=int, scheme=SCHEME)
    first: list[int] = []
    second: list[int] = []
    for row, sketch in enumerate(sketches):
        candidates = index.query(sketch)
        index.insert(row, sketch, check_duplication=False)
        first += candidates
        second += [row] * len(candidates)
        if len(first) >= _BATCH_PAIRS or row % _SETS_PER_REPORT == 0 or row == len(sets) - 1:
            a, b = np.array(first, np.int64), np.array(second, np.int64)
            pairs = Pairs(a, b, sets.similarity(a, b))
            sink(pairs[reaches(pairs.similarity, floor)] if verify else pairs)
            first, second = [], []
            progress("Matching pages with MinHash", (row + 1) / len(sets))


def minhash_seconds(count: int, exact_seconds: float) -> float:
    """Estimate the join's time for `count` sets. Its candidates grow with the exact join's time."""
    return count * 2e-4 + 20 * exact_seconds


def band_keys(offsets: Ints, tokens: Ints, useful: Flags, progress: Progress) -> Keys:
    """Return the LSH buckets of each row's useful tokens, in bands of two hash values.

    They go to `candidates.Index` and not to `MinHashLSH`, whose queries return whole buckets and so
    take quadratic time on a template with thousands of pages.
    """
    from datasketch import MinHash

    rows = (tokens[start:end] for start, end in pairwise(offsets))
    kept = (row[useful[row]].tolist() for row in rows)
    sketches = np.empty((len(offsets) - 1, PERMUTATIONS), np.int64)
    filled = np.zeros(len(sketches), bool)
    generator = MinHash.generator(kept, num_perm=PERMUTATIONS, hashfunc=int, scheme=SCHEME)
    for row, sketch in enumerate(generator):
        sketches[row], filled[row] = sketch.hashvalues, not sketch.is_empty()
        if row % _SETS_PER_REPORT == 0:
            progress("Sketching with MinHash", row / len(sketches))
    bands = (sketches[filled, ::2] * 0x2545F491 + sketches[filled, 1::2]) % (2**31 - 1)
    return Keys(offsets_of(filled * bands.shape[1]), bands.astype(np.int32).ravel())
