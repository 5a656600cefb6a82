"""Time the aligned signal on synthetic scans, and check what it finds against their templates.

    python -m benchmarks.aligned [--pages 25000,50000,100000]

Every page is annotated, and is a template that was shifted, scaled, tilted and edited.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.generate import HEIGHT, WIDTH, Pages, random_boxes, write_parquet
from templateleak_core import audit, load
from templateleak_core._runtime.arrays import offsets_of, take_rows
from templateleak_core.leakage.review.known_groups import pair_scores


def make_scans(total: int, rng: np.random.Generator) -> tuple[Pages, NDArray[np.int64]]:
    """Return pages and their templates. Half share templates whose popularity has a long tail."""
    popularity = 1 / np.arange(3, total // 8 + 3) ** 0.9
    reused = rng.choice(len(popularity), total, p=popularity / popularity.sum())
    template = np.where(rng.random(total) < 0.5, reused, len(popularity) + np.arange(total))
    sizes = 6 + rng.gamma(1.5, 13, template.max() + 1).astype(np.int64)
    boxes, classes = random_boxes(rng, int(sizes.sum()))
    offsets, rows = take_rows(offsets_of(sizes), template)
    boxes, classes = boxes[rows], classes[rows]
    box_pages = np.repeat(np.arange(total), np.diff(offsets))
    edited = rng.random(len(boxes)) < 0.04
    boxes[edited], classes[edited] = random_boxes(rng, int(edited.sum()))

    middle = complex(WIDTH, HEIGHT) / 2
    warp = (rng.uniform(0.8, 0.93, total) * np.exp(1j * rng.normal(0, 0.012, total)))[box_pages]
    shift = (rng.normal(0, 20, total) + 1j * rng.normal(0, 20, total))[box_pages]
    centres = ((boxes[:, :2] + boxes[:, 2:] / 2) @ [1, 1j] - middle) * warp + middle + shift
    extents = boxes[:, 2:] * abs(warp.real)[:, None] + boxes[:, :1:-1] * abs(warp.imag)[:, None]
    scanned = np.column_stack([centres.real, centres.imag, extents])
    scanned[:, :2] -= extents / 2
    scanned += rng.normal(0, 1.5, scanned.shape)
    names = [f"scan{page}.png" for page in range(total)]
    return Pages(names, offsets.astype(np.int64), scanned, classes), template


def measure(total: int) -> str:
    pages, templates = make_scans(total, np.random.default_rng(0))
    with tempfile.TemporaryDirectory() as folder:
        write_parquet(pages, 0, total * 9 // 10, Path(folder, "train.parquet"))
        write_parquet(pages, total * 9 // 10, total, Path(folder, "test.parquet"))
        started = time.perf_counter()
        result = audit(load(folder, cache=False), signal="aligned", cache=False)
        seconds = time.perf_counter() - started
    truth = templates[result.dataset.page_table["id"].astype(int)]
    precision, recall, _ = pair_scores(result.clusters.labels, truth)
    return (
        f"{total:>9,} pages {len(pages.classes):>11,} boxes {seconds:6.1f} s   pairwise precision "
        f"{precision:.3f}, recall {recall:.3f}   largest cluster {result.outcome.largest_cluster:,}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", default="25000,50000,100000")
    counts = list(map(int, parser.parse_args().pages.split(",")))
    measure(200)  # Compiles the kernels.
    for count in counts:
        print(measure(count), flush=True)
