"""The job that finds a split's titles, with the default model or with one that it trains."""

import os
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from templateleak_core._runtime.jobs import Job, Reporter, Spec
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.files.folders import suffix
from templateleak_core.experiments.models.pages import pages_digest
from templateleak_core.experiments.models.predictor import Predictor
from templateleak_core.experiments.models.saving import save_results, saved_results, saving
from templateleak_core.scoring.extraction.schema import TITLE
from templateleak_core.scoring.extraction.task import EXTRACTION
from templateleak_core.scoring.predictions.raw import PageExtraction, RawExtractions
from templateleak_core.titles.examples import LabelledPdf, labelled_pdfs
from templateleak_core.titles.groups import TitleRecipe, title_recipe
from templateleak_core.titles.model import TitleModel, default_model
from templateleak_core.titles.outlines import Outline, OutlineRequest, read_outlines

KIND = "titles"
_NAMES = {
    None: "Title detector",
    "default": "Title detector, retrained",
    "paper": "Paper's title detector",
}
"""The job's title, by the preset that its model is trained with."""


class _Request(msgspec.Struct, frozen=True):
    root: bytes
    scored: list[tuple[bytes, list[int]]]
    """Each file, and the numbers of its pages in the split."""
    model: TitleModel | None
    recipe: TitleRecipe | None
    training: list[LabelledPdf]


class _Trained(msgspec.Struct, frozen=True):
    model: TitleModel
    warnings: list[str]


def titles_job(
    dataset: Dataset,
    reference: str | None,
    target: str,
    preset: str | None = None,
    model: TitleModel | None = None,
) -> Job:
    """Create the job. With a preset, it first trains a model on the reference split alone."""
    if preset and reference is None:
        raise InputError("Training needs two splits: one to train on and one to score.")
    trained = dataset.page_files[dataset.split_pages(reference) if preset and reference else []]
    table = dataset.page_table.iloc[dataset.split_pages(target)]
    request = _Request(
        os.fsencode(dataset.root),
        [
            (os.fsencode(dataset.files[pages["file"].iloc[0]]), (pages["position"] + 1).tolist())
            for _, pages in table.groupby("file")
        ],
        model,
        title_recipe(preset, generated=0) if preset else None,
        labelled_pdfs(dataset, np.unique(trained).tolist()),
    )
    inputs = {
        "preset": preset,
        "reference": preset and reference,
        "model": model and model.digest(),
    }
    subject, options = pages_digest(dataset, target), {"cache": dataset.cached}
    spec = Spec(KIND, _NAMES[preset], subject, inputs, options, dataset.files_stamp)
    return Job.create(spec, {"order": request})


def run_again(job: Job, dataset: Dataset, target: str) -> Job:
    inputs, model = job.spec.inputs, job.record("order", _Request).model
    return titles_job(dataset, inputs["reference"], target, inputs["preset"], model)


def read_result(job: Job) -> RawExtractions:
    pages = [PageExtraction(fields={TITLE: [*titles]}) for titles in job.result(list[list[str]])]
    return RawExtractions.from_job(pages)


def work(job: Job, reporter: Reporter) -> None:
    request = job.record("order", _Request)
    root = Path(os.fsdecode(request.root))
    reporter.update(device="CPU")
    model = _model(job, reporter, request, root)
    files = [(os.fsdecode(file), numbers) for file, numbers in request.scored]
    pdfs = {
        place: OutlineRequest(file, max(numbers))
        for place, (file, numbers) in enumerate(files)
        if suffix(file) == ".pdf"
    }
    outlines = saved_results(job, "outlines", Outline)
    waiting = {place: pdf for place, pdf in pdfs.items() if place not in outlines}
    total, done = (sum(pdfs[place].pages for place in places) for places in (pdfs, outlines))
    reporter.count(done, total)
    cache, progress = job.spec.options.get("cache", False), reporter.progress(total, done)
    found = read_outlines(root, list(waiting.values()), model, cache, progress)
    with saving(reporter, partial(save_results, job, "outlines")) as keep:
        for place, outline in zip(waiting, found, strict=True):
            outlines[place] = outline
            if not outline.unread:  # A resumed job tries such a file again.
                keep(place, outline)
    pages = []
    for place, (_, numbers) in enumerate(files):
        outline = outlines.get(place, Outline([], []))
        pages += [[title.text for title in outline.titles if title.page == k] for k in numbers]
        if outline.problem:
            reporter.warn(outline.problem)
    job.save_result(pages)
    job.drop_parts()


def _model(job: Job, reporter: Reporter, request: _Request, root: Path) -> TitleModel:
    """Return the model that was asked for. One that has to be trained is saved for resuming."""
    from templateleak_core.titles.examples import read_examples
    from templateleak_core.titles.fitting import fit

    if not request.recipe:
        return request.model or default_model()
    if not (trained := saved_results(job, "model", _Trained).get(0)):
        progress = reporter.progress(sum(document.pages for document in request.training))
        examples, warnings = read_examples(root, request.training, progress)
        progress("Training", 0.0)
        trained = _Trained(fit(list(examples.values()), request.recipe.groups), warnings)
        save_results(job, "model", {0: trained})
    reporter.update(warnings=tuple(trained.warnings))
    return trained.model


PREDICTOR = Predictor(
    kind=KIND,
    task=EXTRACTION,
    inputs="words and labels",
    read=lambda job, dataset, split: read_result(job),
    stamp=lambda job, dataset, split: dataset.files_stamp,
    run_again=run_again,
)
