"""The job that runs a detector over a split, and how its result is read."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import msgspec
import numpy as np

from templateleak_core._runtime.arrays import Floats
from templateleak_core._runtime.install import DETECTOR
from templateleak_core._runtime.jobs import Job, Reporter, Spec
from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core._runtime.pool.executor import Executor, executor, scheduled_on, scheduler
from templateleak_core._runtime.pool.work import Failure, FileWork, file_seconds
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.fetching import require_pictures
from templateleak_core.datasets.page_source import PageSource
from templateleak_core.experiments.models.detector import (
    DetectorCall,
    DetectorOutput,
    raw_detections,
)
from templateleak_core.experiments.models.pages import PageList, pages_digest, pictures_stamp
from templateleak_core.experiments.models.predictor import Predictor
from templateleak_core.experiments.models.runtime import check_device
from templateleak_core.experiments.models.saving import saving
from templateleak_core.experiments.models.weights import Weights, fetch
from templateleak_core.scoring.detection.task import DETECTION
from templateleak_core.scoring.predictions.raw import RawDetections

KIND = "detect"
MIN_IMAGE_SIZE, MAX_IMAGE_SIZE = 32, 4096
BATCHES_PER_CALL = 4
_TIME_FACTOR = 5
"""A call may take this many times the limit for one file, since the first loads the model."""
_Executor = Executor[list[PageSource], DetectorOutput]


def detection_job(
    dataset: Dataset,
    split: str,
    weights: Weights,
    device: str,
    image_size: int | None,
    half: bool = False,
) -> Job:
    """Create the job. The device does not change its result, but half precision does."""
    DETECTOR.require()
    check_device(device)
    check_image_size(image_size)
    inputs = {"weights": weights.identity(), "image_size": image_size or weights.image_size}
    title = weights.title + (f" at {image_size} px" if image_size else "")
    spec = Spec(
        kind=KIND,
        title=f"{title}, half precision" if half else title,
        subject=pages_digest(dataset, split),
        inputs={**inputs, "precision": "half"} if half else inputs,
        options={
            "weights": msgspec.to_builtins(weights),
            "device": device,
            "image_size": image_size,
            "scheduler": scheduler(),
        },
        stamp=pictures_stamp(dataset, [split]),
    )
    return Job.create(spec, {"pages": PageList.of(dataset, split)})


def check_image_size(size: int | None) -> None:
    if size is not None and not MIN_IMAGE_SIZE <= size <= MAX_IMAGE_SIZE:
        raise InputError(
            f"The image size must be from {MIN_IMAGE_SIZE} to {MAX_IMAGE_SIZE} pixels."
        )


def run_again(job: Job, dataset: Dataset, split: str) -> Job:
    """Create the same job again, for the weights and the pages as they are on disk."""
    options = job.spec.options
    weights = msgspec.convert(options["weights"], Weights)
    settings = options["device"], options["image_size"], _precision(job) == "half"
    return detection_job(dataset, split, weights, *settings)


def detector_work(
    call: DetectorCall, pages: PageList
) -> FileWork[list[PageSource], DetectorOutput]:
    """Describe the work for an executor. An item is some pages; an empty one loads the model."""
    detect: Callable[[Any], DetectorOutput] = call  # It takes what `decode` makes of an item.
    return FileWork(detect, pages.folders, 1, True, _TIME_FACTOR * file_seconds(), call.decode)


def work(job: Job, reporter: Reporter) -> None:
    if any(str(part.get("precision")) != _precision(job) for part in job.parts()):
        job.drop_parts()  # Parts that do not state it may have boxes decoded in half precision.
    pages = job.record("pages", PageList)
    finished = {page for part in job.parts() for page in part["pages"].tolist()}
    waiting = [page for page in range(len(pages)) if page not in finished]
    reporter.count(len(finished), len(pages))
    task, missing, failed = detector_work(_detector_call(job, reporter), pages), [], []
    with scheduled_on(job.spec.options.get("scheduler")), executor(task) as detector:
        model = _load_model(job, reporter, detector)
        if finished:
            reporter.log(f"Resuming after {len(finished):,} of {len(pages):,} pages")
        require_pictures(list(pages.sources(waiting)), reporter.progress(len(pages)))
        reporter.step("Detecting")
        reporter.count(len(finished), len(pages))
        results = _detect(detector, pages, waiting, BATCHES_PER_CALL * model.batch)
        with saving(reporter, partial(_save, job, model)) as keep:
            for done, (page, rows) in enumerate(results, len(finished) + 1):
                if isinstance(rows, Failure):
                    failed.append(f"{pages.names[page]} ({rows.cause})")
                elif rows is None:
                    missing.append(page)
                else:
                    keep(page, rows)
                reporter.count(done, len(pages))
    if missing:
        reporter.warn(pages.missing_warning(missing, "so nothing is predicted there"))
    if failed:
        skipped = f"Skipped {counted(len(failed), 'page')}: {listed(failed)}."
        if len(failed) + len(missing) == len(pages):
            raise InputError(skipped)
        reporter.warn(skipped)
    expected = len(pages) - len(missing) - len(failed)
    job.save_part("end", pages=np.zeros(0, int), expected=expected, precision=_precision(job))
    _drop_weights(job)


def read_result(job: Job) -> RawDetections:
    parts = list(job.parts())
    found = [part for part in parts if "rows" in part]
    expected = [int(part["expected"]) for part in parts if "expected" in part]
    if expected != [sum(len(part["pages"]) for part in found)]:
        raise InputError(f"{job.folder}: its saved predictions are damaged. Run the model again.")
    pages, counts, rows = (
        np.concatenate([p[k] for p in found]) for k in ("pages", "counts", "rows")
    )
    return raw_detections(pages.tolist(), counts.tolist(), rows, found[0]["class_names"].tolist())


def _precision(job: Job) -> str:
    return str(job.spec.inputs.get("precision", "full"))


def _detector_call(job: Job, reporter: Reporter) -> DetectorCall:
    spec, half = job.spec, _precision(job) == "half"
    weights = msgspec.convert(spec.options["weights"], Weights)
    if weights.repository:
        reporter.step("Downloading the weights")
    file, title = fetch(weights, job.folder, reporter.warn), str(weights.path or weights.repository)
    settings = spec.options["device"], spec.inputs["image_size"]
    return DetectorCall(title, file, (job.folder / file).read_bytes(), *settings, half)


def _load_model(job: Job, reporter: Reporter, detector: _Executor) -> DetectorOutput:
    """Call the detector with no page, which loads it and reports its device and batch size."""
    reporter.step("Loading the model")
    try:
        (model,) = detector.map([[]])
        if isinstance(model, Failure):
            raise InputError(f"{job.spec.title}: cannot be loaded, because {model.cause}.")
    except InputError:
        if not any(job.parts()):
            _drop_weights(job)
        raise
    address = scheduler()
    reporter.update(device=model.device + (f", through {address}" if address else ""))
    reporter.log(f"On {model.device} at {model.image_size} px, in batches of {model.batch}")
    return model


def _detect(
    detector: _Executor, pages: PageList, wanted: list[int], size: int
) -> Iterator[tuple[int, Floats | Failure | None]]:
    """Yield each page's result. Pages that fail together are retried singly, to find the cause."""
    pieces = [wanted[start : start + size] for start in range(0, len(wanted), size)]
    results = detector.map(list(pages.sources(piece)) for piece in pieces)
    for piece, found in zip(pieces, results, strict=True):
        if not isinstance(found, Failure):
            yield from zip(piece, found.rows, strict=True)
        elif size > 1:
            yield from _detect(detector, pages, piece, 1)
        else:
            yield piece[0], found


def _drop_weights(job: Job) -> None:
    for copy in job.folder.glob("weights.*"):
        copy.unlink()


def _save(job: Job, model: DetectorOutput, found: dict[int, Floats]) -> None:
    job.save_part(
        f"{min(found):09d}",
        pages=list(found),
        counts=[len(rows) for rows in found.values()],
        rows=np.concatenate(list(found.values())).astype(np.float32),
        class_names=model.class_names,
        precision=_precision(job),
    )


PREDICTOR = Predictor(
    kind=KIND,
    task=DETECTION,
    inputs="pictures",
    read=lambda job, dataset, split: read_result(job),
    stamp=lambda job, dataset, split: pictures_stamp(dataset, [split]),
    run_again=run_again,
)
