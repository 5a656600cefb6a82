"""The job that runs a detector over a split, and how its result is read."""

import re
import time
from collections.abc import Iterator

import msgspec
import numpy as np

from templateleak_core.arrays import Floats
from templateleak_core.dataset import Dataset
from templateleak_core.errors import InputError
from templateleak_core.jobs.job import Job, Spec
from templateleak_core.jobs.reporter import Reporter
from templateleak_core.models.batching import in_batches
from templateleak_core.models.detector import Detector, Prepared
from templateleak_core.models.pages import PageList, pages_digest, pictures_stamp
from templateleak_core.models.runtime import MISSING, detector_installed
from templateleak_core.models.weights import Weights, fetch
from templateleak_core.predictions.raw import MODEL, RawPredictions

MIN_IMAGE_SIZE, MAX_IMAGE_SIZE = 32, 4096
MAX_BOXES = 1000
"""On one page. ultralytics' own 300 is too few for dense forms."""
_SAVE_SECONDS, _SAVE_PAGES = 3.0, 2000
_FULL_SIZE = 1 << 16


def detection_job(
    dataset: Dataset, split: str, weights: Weights, device: str, image_size: int | None
) -> Job:
    if not detector_installed():
        raise InputError(MISSING)
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
        raise InputError(f"The device must be auto, cpu, cuda, cuda:N or mps, not {device}.")
    if image_size is not None and not MIN_IMAGE_SIZE <= image_size <= MAX_IMAGE_SIZE:
        raise InputError(
            f"The image size must be from {MIN_IMAGE_SIZE} to {MAX_IMAGE_SIZE} pixels."
        )
    spec = Spec(
        kind="detect",
        title=weights.title + (f" at {image_size} px" if image_size else ""),
        subject=pages_digest(dataset, split),
        inputs={"weights": weights.identity(), "image_size": image_size or weights.image_size},
        options={
            "weights": msgspec.to_builtins(weights),
            "device": device,
            "image_size": image_size,
        },
        stamp=pictures_stamp(dataset, [split]),
    )
    return Job.create(spec, {"pages": PageList.of(dataset, split).encode()})


def run_again(job: Job, dataset: Dataset, split: str) -> Job:
    """With the weights as they are now."""
    options = job.spec.options
    weights = msgspec.convert(options["weights"], Weights)
    return detection_job(dataset, split, weights, options["device"], options["image_size"])


def work(job: Job, reporter: Reporter) -> None:
    pages = PageList.read(job.folder / "pages")
    finished = {page for part in job.parts() for page in part["pages"].tolist()}
    waiting = [page for page in range(len(pages)) if page not in finished]
    reporter.count(len(finished), len(pages))
    detector = _load(job, reporter)
    reporter.update(device=detector.description)
    reporter.log(
        f"On {detector.description} at {detector.image_size} px, in batches of {detector.batch}"
    )
    if finished:
        reporter.log(f"Resuming after {len(finished):,} of {len(pages):,} pages")
    reporter.step("Detecting")
    reporter.count(len(finished), len(pages))
    missing: list[int] = []

    def prepared() -> Iterator[tuple[int, Prepared]]:
        size = detector.image_size if pages.rendered else _FULL_SIZE
        for page, picture in zip(
            waiting, pages.pictures(waiting, size, detector.prepare), strict=True
        ):
            if picture is None:
                missing.append(page)
            else:
                yield page, picture

    results = in_batches(
        prepared(),
        lambda item: item[1].pixels.shape,
        lambda batch: detector.detect([picture for _, picture in batch]),
        detector.batch,
        reporter.log,
    )
    unsaved: dict[int, Floats] = {}
    saved_at = 0.0
    for done, ((page, _), rows) in enumerate(results, len(finished) + 1):
        unsaved[page] = rows
        if time.monotonic() - saved_at > _SAVE_SECONDS or len(unsaved) >= _SAVE_PAGES:
            _save(job, unsaved, detector)
            saved_at = time.monotonic()
        reporter.count(done + len(missing), len(pages))
    _save(job, unsaved, detector)
    if missing:
        reporter.warn(pages.missing(missing, "so nothing is predicted there"))
    reporter.count(len(pages), len(pages))
    job.save_part("end", pages=np.zeros(0, int), expected=len(pages) - len(missing))
    _drop_weights(job)


def read_result(job: Job) -> RawPredictions:
    parts = list(job.parts())
    found = [part for part in parts if "rows" in part]
    expected = [int(part["expected"]) for part in parts if "expected" in part]
    if expected != [sum(len(part["pages"]) for part in found)]:
        raise InputError(f"{job.folder}: its saved predictions are damaged. Run the model again.")
    pages, counts, rows = (
        np.concatenate([p[k] for p in found]) for k in ("pages", "counts", "rows")
    )
    names = dict(enumerate(found[0]["class_names"].tolist()))
    return RawPredictions(
        source=job.spec.title,
        kind=MODEL,
        page_keys=[str(page) for page in pages],
        page_names=[None] * len(pages),
        box_pages=np.repeat(np.arange(len(pages)), counts),
        xywh=rows[:, :4].astype(np.float64),
        frames=np.ones((len(pages), 2)),
        scores=rows[:, 4].astype(np.float64),
        box_classes=rows[:, 5].astype(np.int32),
        class_ids=[str(index) for index in names],
        class_names={str(index): name for index, name in names.items()},
    )


def _load(job: Job, reporter: Reporter) -> Detector:
    spec = job.spec
    weights = msgspec.convert(spec.options["weights"], Weights)
    if weights.repository:
        reporter.step("Downloading the weights")
    file = fetch(weights, job.folder)
    reporter.step("Loading the model")
    try:
        return Detector(file, spec.options["device"], spec.inputs["image_size"], MAX_BOXES)
    except InputError:
        raise
    except Exception as error:  # A file that is no model can fail in any way at all.
        _drop_weights(job)
        cause = " ".join(str(error).split()).removeprefix("ERROR ❌️ ").replace(file, "it")
        if "outside the supported" in cause:
            cause = "it holds more than weights and known layers, and loading that could run code"
        elif " " not in cause:
            cause = "it is damaged, or not a checkpoint"
        raise InputError(
            f"{weights.path or weights.repository}: cannot be used as an ultralytics detector: "
            f"{cause.split('. ')[0].rstrip('.')[:300]}."
        ) from error


def _drop_weights(job: Job) -> None:
    for copy in job.folder.glob("weights.*"):
        copy.unlink()


def _save(job: Job, unsaved: dict[int, Floats], detector: Detector) -> None:
    if unsaved:
        job.save_part(
            f"{min(unsaved):09d}",
            pages=list(unsaved),
            counts=[len(rows) for rows in unsaved.values()],
            rows=np.concatenate(list(unsaved.values())).astype(np.float32),
            class_names=[str(name) for _, name in sorted(detector.class_names.items())],
        )
        unsaved.clear()
