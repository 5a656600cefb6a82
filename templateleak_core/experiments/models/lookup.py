"""The lookup baseline: copy the boxes of the training page that looks most like each test page.

Its job compares pixels and is given no labels. The boxes are copied when its result is read.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path

import numpy as np
from PIL import Image

from templateleak_core._runtime.arrays import take_rows
from templateleak_core._runtime.jobs import Job, Reporter
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.fetching import require_pictures
from templateleak_core.experiments.models.pages import PageList, pictures_stamp
from templateleak_core.experiments.models.predictor import Baseline, baseline_result, baseline_spec
from templateleak_core.experiments.models.saving import save_results, saved_results, saving
from templateleak_core.scoring.detection.task import DETECTION
from templateleak_core.scoring.extraction.schema import is_for_titles
from templateleak_core.scoring.predictions.raw import RawDetections

KIND = "lookup"
_VERSION = 1
_DECODED, _SIDE = 256, 64
"""Pixels: the long side that a page is decoded at, and the square that it is compared at."""
_CHUNK = 256


def lookup_job(dataset: Dataset, reference: str, target: str, parent: Path | None = None) -> Job:
    stamp = pictures_stamp(dataset, [reference, target])
    spec = baseline_spec(KIND, _VERSION, dataset, reference, target, stamp)
    lists = {"reference": PageList.of(dataset, reference), "target": PageList.of(dataset, target)}
    return Job.create(spec, lists, parent)


def _thumbnail(image: Image.Image) -> bytes:
    return image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BOX).tobytes()


def _vector(thumbnail: bytes) -> np.ndarray:
    """Return a unit vector. The dot product of two is the correlation of their thumbnails."""
    grey = np.frombuffer(thumbnail, np.uint8).reshape(_SIDE, _SIDE).astype(np.float32)
    vector = np.append(grey - grey.mean(), np.float32(1))  # The 1 makes blank pages alike.
    return np.asarray(vector / np.linalg.norm(vector))


def _vectors(
    pages: PageList, start: int, saved: dict[int, bytes], keep: Callable[[int, bytes | None], None]
) -> Iterator[np.ndarray | None]:
    """Yield each page's vector from `start` on, or None. `keep` gets each page that is opened."""
    wanted = range(start, len(pages))
    opened = pages.pictures([page for page in wanted if page not in saved], _DECODED, _thumbnail)
    for page in wanted:
        if not (thumbnail := saved.get(page)):
            keep(page, thumbnail := next(opened))
        yield _vector(thumbnail) if thumbnail else None


def work(job: Job, reporter: Reporter) -> None:
    """Find the nearest reference page to each target page, a chunk of reference pages at a time.

    A thumbnail is saved for as long as it is needed, so a resumed job opens no picture twice.
    """
    target, reference = (job.record(name, PageList) for name in ("target", "reference"))
    total = len(target) + len(reference)
    state = next(job.parts("nearest"), None) or {
        "nearest": np.full(len(target), -1),
        "similarity": np.full(len(target), -np.inf, np.float32),
        "pictured": np.zeros(0, bool),
    }
    nearest, similarity, start = state["nearest"], state["similarity"], len(state["pictured"])
    saved = {name: saved_results(job, name, bytes) for name in ("target", "reference")}
    done = count(len(saved["target"]) + start + sum(page >= start for page in saved["reference"]))
    for pages in (target, reference):
        require_pictures(list(pages.sources(range(len(pages)))), reporter.progress(len(pages)))
    reporter.update(device="CPU")
    reporter.step("Comparing pictures")
    reporter.count(next(done), total)

    def vectors_of(name: str, pages: PageList, first: int) -> Iterator[np.ndarray | None]:
        with saving(reporter, partial(save_results, job, name)) as keep:

            def opened(page: int, thumbnail: bytes | None) -> None:
                if thumbnail:
                    keep(page, thumbnail)
                reporter.count(next(done), total)

            yield from _vectors(pages, first, saved[name], opened)

    queries = np.zeros((len(target), _SIDE * _SIDE + 1), np.float32)
    for page, vector in enumerate(vectors_of("target", target, 0)):
        queries[page] = 0 if vector is None else vector
    has_query = queries.any(axis=1)
    if not has_query.all():
        missing = np.flatnonzero(~has_query).tolist()
        reporter.warn(target.missing_warning(missing, "so nothing is predicted there"))

    vectors = vectors_of("reference", reference, start)
    while chunk := list(islice(vectors, _CHUNK)):
        has_image = np.array([vector is not None for vector in chunk])
        if has_image.any():
            scores = queries @ np.stack([vector for vector in chunk if vector is not None]).T
            best = scores.max(axis=1)
            better = has_query & (best > similarity)
            nearest[better] = start + np.flatnonzero(has_image)[scores.argmax(axis=1)[better]]
            similarity[better] = best[better]
        start, state["pictured"] = start + len(chunk), np.append(state["pictured"], has_image)
        job.save_part("nearest", **state)
        job.drop_parts_named("reference-")
    for name in saved:
        job.drop_parts_named(f"{name}-")
    if len(unseen := np.flatnonzero(~state["pictured"])):
        if len(unseen) == len(reference):
            job.drop_parts()  # So that it looks again once the images are there.
        reporter.warn(reference.missing_warning(unseen.tolist(), "so they are never copied"))


def read_result(job: Job, dataset: Dataset) -> RawDetections:
    """Copy each nearest page's boxes, with the two pages' similarity as their confidence."""
    state = baseline_result(job)
    pages = np.flatnonzero(state["nearest"] >= 0)
    sources = dataset.split_pages(job.spec.options["reference"])[state["nearest"][pages]]
    offsets, rows = take_rows(dataset.boxes.offsets, sources)
    not_crowd = ~dataset.boxes.crowd[rows]
    box_pages, rows = np.repeat(np.arange(len(pages)), np.diff(offsets))[not_crowd], rows[not_crowd]
    return RawDetections.from_job(
        pages,
        dataset.classes,
        box_pages=box_pages,
        xywh=dataset.boxes.xywh[rows],
        frames=dataset.page_sizes[sources],
        # Rounded, so that copies of a page tie whatever the order of the arithmetic.
        scores=state["similarity"][pages].astype(np.float64).clip(0, 1).round(5)[box_pages],
        box_classes=dataset.boxes.classes[rows],
    )


PREDICTOR = Baseline(
    kind=KIND,
    task=DETECTION,
    inputs="pictures",
    read=lambda job, dataset, split: read_result(job, dataset),
    stamp=lambda job, dataset, split: pictures_stamp(
        dataset, [job.spec.options["reference"], split]
    ),
    run_again=lambda job, dataset, split: lookup_job(dataset, job.spec.options["reference"], split),
    about="The lookup baseline learns nothing. For each test page it copies the boxes of the "
    "training page that looks most like it, so its score is what memory alone earns.",
    suits=lambda dataset: dataset.has_pictures and not is_for_titles(dataset),
    create=lookup_job,
)
