"""The job that finds a split's titles, with the default model or with one that it trains."""

import os
from pathlib import Path

import msgspec
import numpy as np

from templateleak_core._runtime.jobs import Job, Reporter, Spec
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.files.folders import suffix
from templateleak_core.experiments.models.pages import pages_digest
from templateleak_core.experiments.models.predictor import Predictor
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
    spec = Spec(
        KIND, _NAMES[preset], pages_digest(dataset, target), inputs, {}, dataset.files_stamp
    )
    return Job.create(spec, {"order": request})


def run_again(job: Job, dataset: Dataset, target: str) -> Job:
    inputs, model = job.spec.inputs, job.record("order", _Request).model
    return titles_job(dataset, inputs["reference"], target, inputs["preset"], model)


def read_result(job: Job) -> RawExtractions:
    pages = [PageExtraction(fields={TITLE: [*titles]}) for titles in job.result(list[list[str]])]
    return RawExtractions.from_job(pages)


def work(job: Job, reporter: Reporter) -> None:
    from templateleak_core.titles.examples import read_examples
    from templateleak_core.titles.fitting import fit

    request = job.record("order", _Request)
    root, model = Path(os.fsdecode(request.root)), request.model or default_model()
    reporter.update(device="CPU")
    if request.recipe:
        progress = reporter.progress(sum(document.pages for document in request.training))
        examples, warnings = read_examples(root, request.training, progress)
        reporter.update(warnings=tuple(warnings))
        progress("Training", 0.0)
        model = fit(list(examples.values()), request.recipe.groups)
    pdfs = [(os.fsdecode(file), numbers) for file, numbers in request.scored]
    wanted = [
        OutlineRequest(file, max(numbers)) for file, numbers in pdfs if suffix(file) == ".pdf"
    ]
    progress, pages = reporter.progress(sum(document.pages for document in wanted)), []
    outlines = read_outlines(root, wanted, model, False, progress)
    for file, numbers in pdfs:
        outline = next(outlines) if suffix(file) == ".pdf" else Outline([], [])
        pages += [[title.text for title in outline.titles if title.page == k] for k in numbers]
        if outline.problem:
            reporter.warn(outline.problem)
    job.save_result(pages)


PREDICTOR = Predictor(
    kind=KIND,
    task=EXTRACTION,
    inputs="words and labels",
    read=lambda job, dataset, split: read_result(job),
    stamp=lambda job, dataset, split: dataset.files_stamp,
    run_again=run_again,
)
