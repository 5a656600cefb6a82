"""Write a synthetic data set of CommonForms' shape, as parquet shards and as COCO JSON.

    python -m benchmarks.generate FOLDER [--scale 1.0]

Pages are copies and near-copies of templates whose popularity has a long tail. Fields sit on
shared rows and columns, so unrelated pages have tokens in common, as real forms do.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

SPLIT_PAGES = {"train": 435_698, "valid": 18_195, "test": 33_061}
WIDTH, HEIGHT = 1680, 2174
PAGES_PER_DOCUMENT = 7
ANNOTATED_SHARE = 0.39
SHARD_PAGES = 20_000


@dataclass(frozen=True)
class Pages:
    names: list[str]
    offsets: NDArray[np.int64]
    boxes: NDArray[np.float64]
    classes: NDArray[np.int64]


def random_boxes(
    rng: np.random.Generator, count: int
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    classes = rng.choice(3, count, p=[0.72, 0.26, 0.02])
    x = rng.choice([120, 140, 420, 840, 860, 1260], count) + rng.exponential(60, count)
    x = np.minimum(x, WIDTH - 80)
    y = rng.uniform(120, HEIGHT - 160, count)
    width = np.where(classes == 1, 28, np.minimum(rng.gamma(3, 130, count) + 30, WIDTH - 20 - x))
    height = np.where(classes == 1, 28, rng.choice([36, 42, 48, 90], count))
    return np.column_stack([x, y, width, height]).round(1), classes


def make_pages(total: int, rng: np.random.Generator) -> Pages:
    lengths = rng.geometric(1 / PAGES_PER_DOCUMENT, total)
    documents = np.repeat(np.arange(total), lengths)[:total]
    numbers = np.arange(total) - (np.cumsum(lengths) - lengths)[documents]
    names = [f"{d:07d}-{n}.png" for d, n in zip(documents, numbers, strict=True)]

    annotated = np.flatnonzero(rng.random(total) < ANNOTATED_SHARE)
    count = len(annotated)
    popularity = 1 / np.arange(3, count // 8 + 3) ** 0.9
    reused = rng.choice(len(popularity), count, p=popularity / popularity.sum())
    template = np.where(rng.random(count) < 0.54, reused, len(popularity) + np.arange(count))
    sizes = np.ceil(rng.gamma(1.5, 19, template.max() + 1)).astype(np.int64)
    sparse = rng.random(len(sizes)) < 0.12
    sizes[sparse] = rng.integers(1, 3, sparse.sum())
    boxes, classes = random_boxes(rng, int(sizes.sum()))

    page_sizes = np.zeros(total, np.int64)
    page_sizes[annotated] = sizes[template]
    offsets = np.concatenate([[0], np.cumsum(page_sizes)])
    shift = (np.cumsum(sizes) - sizes)[template] - offsets[annotated]
    source = np.arange(offsets[-1]) + np.repeat(shift, sizes[template])
    boxes, classes = boxes[source], classes[source]

    edit_rate = rng.choice([0.0, 0.04, 0.26], count, p=[0.36, 0.09, 0.55])
    edited = rng.random(len(boxes)) < np.repeat(edit_rate, sizes[template])
    boxes[edited], classes[edited] = random_boxes(rng, int(edited.sum()))
    return Pages(names, offsets, boxes, classes)


def write_parquet(pages: Pages, first: int, last: int, path: Path) -> None:
    start, end = pages.offsets[first], pages.offsets[last]
    offsets = pa.array(pages.offsets[first : last + 1] - start, pa.int32())
    boxes = pa.FixedSizeListArray.from_arrays(pages.boxes[start:end].ravel(), 4)
    objects = pa.StructArray.from_arrays(
        [pa.ListArray.from_arrays(offsets, v) for v in (boxes, pages.classes[start:end])],
        ["bbox", "category"],
    )
    columns = {
        "id": np.arange(first, last),
        "file_name": pages.names[first:last],
        "width": np.full(last - first, WIDTH),
        "height": np.full(last - first, HEIGHT),
        "objects": objects,
    }
    pq.write_table(pa.table(columns), path)


def write_coco(pages: Pages, first: int, last: int, path: Path) -> None:
    start, end = pages.offsets[first], pages.offsets[last]
    boxes = pages.boxes[start:end]
    images = pd.DataFrame({"id": np.arange(first, last), "file_name": pages.names[first:last]})
    annotations = pd.DataFrame(
        {
            "id": np.arange(start, end),
            "image_id": np.repeat(np.arange(first, last), np.diff(pages.offsets[first : last + 1])),
            "category_id": pages.classes[start:end],
            "bbox": boxes.tolist(),
            "area": (boxes[:, 2] * boxes[:, 3]).round(1),
            "iscrowd": 0,
        }
    )
    names = ["Text", "CheckBox", "Signature"]
    sections = {
        "categories": json.dumps([{"id": i, "name": name} for i, name in enumerate(names)]),
        "images": images.assign(width=WIDTH, height=HEIGHT).to_json(orient="records"),
        "annotations": annotations.to_json(orient="records"),
    }
    path.write_text("{" + ",".join(f'"{key}":{text}' for key, text in sections.items()) + "}")


def generate(folder: Path, scale: float = 1.0, coco: bool = True) -> None:
    """Write `folder/parquet` and `folder/coco`, which hold the same pages."""
    wanted = np.cumsum([round(count * scale) for count in SPLIT_PAGES.values()])
    pages = make_pages(int(wanted[-1]), np.random.default_rng(0))
    starts = [i for i, name in enumerate(pages.names) if name.endswith("-0.png")]
    cuts = [0, *(starts[np.searchsorted(starts, end)] for end in wanted[:-1]), int(wanted[-1])]
    shards, annotations = folder / "parquet" / "data", folder / "coco" / "annotations"
    shards.mkdir(parents=True, exist_ok=True)
    annotations.mkdir(parents=True, exist_ok=True)
    for split, first, last in zip(SPLIT_PAGES, cuts, cuts[1:], strict=False):
        if coco:
            write_coco(pages, first, last, annotations / f"instances_{split}.json")
        shard_starts = range(first, last, SHARD_PAGES)
        for number, start in enumerate(shard_starts):
            name = f"{split}-{number:05d}-of-{len(shard_starts):05d}.parquet"
            write_parquet(pages, start, min(start + SHARD_PAGES, last), shards / name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1.0, help="1.0 is 486,954 pages")
    parser.add_argument("--no-coco", action="store_true")
    arguments = parser.parse_args()
    generate(arguments.folder, arguments.scale, not arguments.no_coco)
