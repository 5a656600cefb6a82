"""The job that runs a detector over a split, and how its result is read."""

import time
from collections.abc import Iterator

import msgspec
import numpy as np

from templateleak_core._runtime.arrays import Floats
from templateleak_core._runtime.install import DETECTOR
from templateleak_core._runtime.jobs import Job, Reporter, Spec
from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core._runtime.pool.executor import Executor, executor, scheduled_on, scheduler
from templateleak_core._runtime.pool.work import Failure, FileWork, file_seconds
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.fetching import fetch_pictures
from templateleak_core.datasets.page_source import PageSource
from templateleak_core.experiments.models.detector import (
    DetectorCall,
    DetectorOutput,
    raw_detections,
)
from templateleak_core.experiments.models.pages import PageList, pages_digest, pictures_stamp
from templateleak_core.experiments.models.predictor import Predictor
from templateleak_core.experiments.models.runtime import check_device
from templateleak_core.experiments.models.weights import Weights, fetch
from templateleak_core.scoring.detection.task import DETECTION
from templateleak_core.scoring.predictions.raw import RawDetections

KIND = "detect"
MIN_IMAGE_SIZE, MAX_IMAGE_SIZE = 32, 4096
_SAVE_SECONDS, _SAVE_PAGES = 3.0, 2000
_BATCHES_PER_CALL, _TIME_FACTOR = 4, 5
"""A call may take this many times the limit for one file, since the first loads the model."""
_Executor = Executor[list[PageSource], DetectorOutput]


def detection_job(
    dataset: Dataset, split: str, weights: Weights, device: str, image_size: int | None
) -> Job:
    DETECTOR.require()
    check_device(device)
    check_image_size(image_size)
    spec = Spec(
        kind=KIND,
        title=weights.title + (f" at {image_size} px" if image_size else ""),
        subject=pages_digest(dataset, split),
        inputs={"weights": weights.identity(), "image_size": image_size or weights.image_size},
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
    return detection_job(dataset, split, weights, options["device"], options["image_size"])


def work(job: Job, reporter: Reporter) -> None:
    pages = job.record("pages", PageList)
    finished = {page for part in job.parts() for page in part["pages"].tolist()}
    waiting = [page for page in range(len(pages)) if page not in finished]
    reporter.count(len(finished), len(pages))
    call, seconds = _detector_call(job, reporter, pages), _TIME_FACTOR * file_seconds()
    task = FileWork(call, pages.folders, 1, True, seconds)
    missing, failed, unsaved, saved_at = [], [], dict[int, Floats](), 0.0
    with scheduled_on(job.spec.options.get("scheduler")), executor(task) as detector:
        model = _load_model(job, reporter, detector)
        if finished:
            reporter.log(f"Resuming after {len(finished):,} of {len(pages):,} pages")
        fetch_pictures(list(pages.sources(waiting)), reporter.progress(len(pages)))
        reporter.step("Detecting")
        reporter.count(len(finished), len(pages))
        results = _detect(detector, pages, waiting, _BATCHES_PER_CALL * model.batch)
        for done, (page, rows) in enumerate(results, len(finished) + 1):
            if isinstance(rows, Failure):
                failed.append(f"{pages.names[page]} ({rows.cause})")
            elif rows is None:
                missing.append(page)
            else:
                unsaved[page] = rows
            if time.monotonic() - saved_at > _SAVE_SECONDS or len(unsaved) >= _SAVE_PAGES:
                _save(job, unsaved, model)
                saved_at = time.monotonic()
            reporter.count(done, len(pages))
    _save(job, unsaved, model)
    if missing:
        reporter.warn(pages.missing_warning(missing, "so nothing is predicted there"))
    if failed:
        skipped = f"Skipped {counted(len(failed), 'page')}: {listed(failed)}."
        if len(failed) + len(missing) == len(pages):
            raise InputError(skipped)
        reporter.warn(skipped)
    job.save_part("end", pages=np.zeros(0, int), expected=len(pages) - len(missing) - len(failed))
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


def _detector_call(job: Job, reporter: Reporter, pages: PageList) -> DetectorCall:
    spec = job.spec
    weights = msgspec.convert(spec.options["weights"], Weights)
    if weights.repository:
        reporter.step("Downloading the weights")
    file, title = fetch(weights, job.folder, reporter.warn), str(weights.path or weights.repository)
    settings = spec.options["device"], spec.inputs["image_size"]
    return DetectorCall(title, file, (job.folder / file).read_bytes(), *settings)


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


def _save(job: Job, unsaved: dict[int, Floats], model: DetectorOutput) -> None:
    if unsaved:
        job.save_part(
            f"{min(unsaved):09d}",
            pages=list(unsaved),
            counts=[len(rows) for rows in unsaved.values()],
            rows=np.concatenate(list(unsaved.values())).astype(np.float32),
            class_names=model.class_names,
        )
        unsaved.clear()


PREDICTOR = Predictor(
    kind=KIND,
    task=DETECTION,
    inputs="pictures",
    read=lambda job, dataset, split: read_result(job),
    stamp=lambda job, dataset, split: pictures_stamp(dataset, [split]),
    run_again=run_again,
)
