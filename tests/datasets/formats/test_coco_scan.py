"""The compiled COCO scanner reads what a JSON parser reads, or gives up."""

import json
from random import Random

import pytest

from templateleak_core import load
from templateleak_core.datasets.files import arrow
from templateleak_core.datasets.formats import coco_json
from templateleak_core.datasets.formats.coco_scan import INTEGER_KEYS, scan

ODD = [
    None,
    True,
    -3,
    1.5,
    "7",
    [],
    [1, 2, 3],
    [1, 2, 3, 4, 5],
    [1, 2, 3, "4"],
    [[1, 2], 3, 4, 5],
    {},
    10**20,
]
NOISE = [*ODD, 'a"},{"id": 5\\', {"id": 9, "bbox": [1, 2, 3, 4]}, [{"a": 1}, {"image_id": "é"}]]


def annotation(rng):
    row = {
        key: rng.randrange(10 ** rng.randrange(1, 18)) for key in INTEGER_KEYS if rng.random() < 0.9
    }
    row["bbox"] = [
        rng.choice([rng.random() * 999, -rng.randrange(99), 1.5e-9, 2e22]) for _ in "xywh"
    ]
    row |= {
        key: rng.choice(NOISE) for key in rng.sample(["i", "ids", "area", "category_ids", ""], 2)
    }
    return dict(rng.sample(list(row.items()), len(row)))


def scanned(rows, rng):
    layout = rng.choice([{}, {"indent": 1}, {"separators": ",:"}])
    return scan(memoryview(json.dumps(rows, **layout).encode())[1:-1])


@pytest.mark.parametrize("seed", range(20))
def test_the_scanner_reads_what_a_parser_reads_or_gives_up(seed):
    rng = Random(seed)
    rows = [annotation(rng) for _ in range(30)]
    table = scanned(rows, rng)
    assert table.to_pylist() == [{key: row.get(key) for key in table.column_names} for row in rows]
    for odd in ODD:
        assert (
            scanned([*rows, rows[0] | {rng.choice([*INTEGER_KEYS, "bbox", "text"]): odd}], rng)
            is None
        )
        assert scanned([odd, *rows], rng) is None


def test_a_file_in_pieces_loads_the_same(graded, monkeypatch):
    whole = load(graded, cache=False)
    monkeypatch.setattr(arrow, "PIECE_BYTES", 500)
    monkeypatch.setattr(coco_json, "_MIN_BYTES_TO_SCAN", 0)
    pieces = load(graded, cache=False)
    assert pieces.boxes.xywh.tolist() == whole.boxes.xywh.tolist()
    assert pieces.boxes.offsets.tolist() == whole.boxes.offsets.tolist()
