"""The paper's pipeline as a capable user would script it, on datasketch or on rensa.

    python -m benchmarks.paper_script PARQUET_FOLDER datasketch|rensa|all-pairs

Tokens, components and shuffles are vectorised. Pages are sketched once, in bulk, and identical ones
only once. As in the paper, each τ has a separate index and every candidate is a match. Both
libraries get the bands that datasketch chooses, as far as rensa's must divide the 128 values.

`all-pairs` is the exact reference. It counts the shared tokens of every pair, by a sparse product.
"""

import json
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

Ints = NDArray[np.int64]
TAUS, BINS, PERMUTATIONS, SHUFFLES = (0.5, 0.6, 0.8, 0.95), 32, 128, 1000
RENSA_BANDS = {0.5: 32, 0.6: 16, 0.8: 8, 0.95: 4}
TRAIN, VALID, TEST = range(3)


def read(folder: Path) -> tuple[Ints, Ints, Ints, Ints]:
    """Return each page's split, document and number of boxes, and every box's token."""
    shards = [sorted(folder.rglob(f"{split}-*.parquet")) for split in ("train", "valid", "test")]
    tables = [
        pq.read_table(files, columns=["file_name", "width", "height", "objects"])
        for files in shards
    ]
    table = pa.concat_tables(tables).combine_chunks()
    objects = table["objects"].chunk(0)
    counts = pc.list_value_length(objects.field("bbox")).to_numpy().astype(np.int64)
    boxes = objects.field("bbox").flatten().flatten().to_numpy().reshape(-1, 4)
    tokens = objects.field("category").flatten().to_numpy()
    width, height = (np.repeat(table[side].to_numpy(), counts) for side in ("width", "height"))
    x, y, w, h = boxes.T
    for fraction in ((x + w / 2) / width, (y + h / 2) / height, w / width, h / height):
        tokens = tokens * BINS + (fraction * BINS + 1e-9).astype(np.int64).clip(0, BINS - 1)
    keys = np.sort(np.repeat(np.arange(len(counts)), counts) << 32 | tokens)
    places = np.arange(len(keys))
    copies = places - np.maximum.accumulate(np.where(np.diff(keys, prepend=-1) != 0, places, 0))
    stems = pc.list_element(pc.split_pattern(table["file_name"].chunk(0), "-"), 0)
    documents = stems.dictionary_encode().indices.to_numpy().astype(np.int64)
    splits = np.repeat(np.arange(3), list(map(len, tables)))
    return splits, documents, counts, (keys & 0xFFFFFFFF) | copies << 22


def with_datasketch(rows: list[list[int]]) -> Iterator[list[list[int]]]:
    """Yield, for each τ, each row's candidates among the earlier rows."""
    from datasketch import MinHash, MinHashLSH

    sketches = MinHash.bulk(rows, num_perm=PERMUTATIONS, hashfunc=int)
    for tau in TAUS:
        index, found = MinHashLSH(tau, PERMUTATIONS), []
        for row, sketch in enumerate(sketches):
            found.append(index.query(sketch))
            index.insert(row, sketch, check_duplication=False)
        yield found


def with_rensa(rows: list[list[int]]) -> Iterator[list[list[int]]]:
    from rensa import RMinHash, RMinHashLSH

    names = {token: b"%d" % token for token in set(chain.from_iterable(rows))}
    sketches = RMinHash.from_token_sets([[names[t] for t in row] for row in rows], PERMUTATIONS, 0)
    for tau in TAUS:
        index, found = RMinHashLSH(tau, PERMUTATIONS, RENSA_BANDS[tau]), []
        for row, sketch in enumerate(sketches):
            found.append(index.query(sketch))
            index.insert(row, sketch)
        yield found


def with_all_pairs(rows: list[list[int]]) -> Iterator[list[list[int]]]:
    sizes, found = np.array(list(map(len, rows))), [list[list[int]]() for _ in TAUS]
    columns = pd.factorize(np.fromiter(chain.from_iterable(rows), np.int64))[0]
    holds = csr_array((np.ones(len(columns), np.int32), columns, np.append(0, np.cumsum(sizes))))
    holders = holds.T.tocsr()
    for row in range(len(rows)):
        shared = holds[row : row + 1] @ holders
        similarity = shared.data / (sizes[row] + sizes[shared.indices] - shared.data)
        for tau, out in zip(TAUS, found, strict=True):
            out.append(shared.indices[(similarity >= tau - 1e-9) & (shared.indices < row)].tolist())
    return iter(found)


JOINS = {"datasketch": with_datasketch, "rensa": with_rensa, "all-pairs": with_all_pairs}


def main(folder: Path, library: str) -> None:
    splits, documents, counts, tokens = read(folder)
    annotated, starts = counts > 0, (np.cumsum(counts) - counts)[counts > 0]
    kinds = pd.factorize(np.add.reduceat(pd.util.hash_array(tokens), starts))[0]
    first = np.unique(kinds, return_index=True)[1]
    ends = starts + counts[annotated]
    rows = [tokens[a:b].tolist() for a, b in zip(starts[first], ends[first], strict=True)]
    clusterings = []
    for found in JOINS[library](rows):
        seconds = np.fromiter(chain.from_iterable(found), np.int32)
        firsts = np.repeat(np.arange(len(rows), dtype=np.int32), list(map(len, found)))
        graph = coo_array((np.ones(len(firsts), bool), (firsts, seconds)), (len(rows), len(rows)))
        clusterings.append(connected_components(graph, directed=False)[1][kinds])

    labels = np.zeros(documents.max() + 1, np.int8)
    labels[documents] = splits
    documents, rng = documents[annotated], np.random.default_rng(0)

    def overlaps(labels: NDArray[np.int8]) -> list[float]:
        roles = labels[documents]
        trained, tested = np.flatnonzero(roles == TRAIN), np.flatnonzero(roles == TEST)
        fractions = []
        for clusters in clusterings:
            seen = np.zeros(len(rows), bool)
            seen[clusters[trained]] = True
            fractions.append(float(seen[clusters[tested]].mean()))
        return fractions

    observed, null = (
        overlaps(labels),
        np.array([overlaps(rng.permutation(labels)) for _ in range(SHUFFLES)]),
    )
    sweep = [
        {"tau": tau, "overlap": {"fraction": value}, "z": (value - draws.mean()) / draws.std()}
        for tau, value, draws in zip(TAUS, observed, null.T, strict=True)
    ]
    print(json.dumps({"sweep": sweep}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
