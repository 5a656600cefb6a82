"""The job that finds a split's titles, with the default model or with one that it trains."""

import os
from pathlib import Path

import msgspec
import numpy as np

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.jobs import Job, Reporter, Spec
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.experiments.models.pages import pages_digest
from templateleak_core.experiments.models.predictor import Predictor
from templateleak_core.scoring.extraction.schema import TITLE
from templateleak_core.scoring.extraction.task import EXTRACTION
from templateleak_core.scoring.predictions.raw import Extracted, RawExtractions, made_here
from templateleak_core.titles.groups import TitleRecipe, title_recipe
from templateleak_core.titles.labelled import Labelled, labelled
from templateleak_core.titles.model import TitleModel, default_model
from templateleak_core.titles.outlines import Wanted, read_outlines

KIND = "titles"
NAMES = {
    None: "Title detector",
    "default": "Title detector, retrained",
    "paper": "Paper's title detector",
}
"""By the preset that it is trained with."""


class _Order(msgspec.Struct, frozen=True):
    root: bytes
    scored: list[tuple[bytes, list[int]]]
    """Each file, and the numbers of its pages in the split."""
    model: TitleModel | None
    recipe: TitleRecipe | None
    training: list[Labelled]


def titles_job(
    dataset: Dataset,
    reference: str | None,
    target: str,
    preset: str | None = None,
    model: TitleModel | None = None,
) -> Job:
    """With a preset, a model is first trained on the reference split alone."""
    if preset and reference is None:
        raise InputError("Training needs two splits: one to train on and one to score.")
    trained = dataset.page_files[dataset.split_pages(reference) if preset and reference else []]
    table = dataset.page_table.iloc[dataset.split_pages(target)]
    order = _Order(
        os.fsencode(dataset.root),
        [
            (os.fsencode(dataset.files[own["file"].iloc[0]]), (own["position"] + 1).tolist())
            for _, own in table.groupby("file")
        ],
        model,
        title_recipe(preset, generated=0) if preset else None,
        labelled(dataset, np.unique(trained).tolist()),
    )
    inputs = {
        "preset": preset,
        "reference": preset and reference,
        "model": model and model.digest(),
    }
    spec = Spec(KIND, NAMES[preset], pages_digest(dataset, target), inputs, {}, dataset.fingerprint)
    return Job.create(spec, {"order": order})


def run_again(job: Job, dataset: Dataset, target: str) -> Job:
    inputs = job.spec.inputs
    return titles_job(dataset, inputs["reference"], target, inputs["preset"], _order(job).model)


def read_result(job: Job) -> RawExtractions:
    pages = [Extracted(fields={TITLE: [*own]}) for own in job.result(list[list[str]])]
    return RawExtractions(*made_here(len(pages)), pages)


def work(job: Job, reporter: Reporter) -> None:
    from templateleak_core.titles.fitting import fit
    from templateleak_core.titles.labelled import read_examples

    order = _order(job)
    root, model = Path(os.fsdecode(order.root)), order.model or default_model()
    reporter.update(device="CPU")
    if order.recipe:
        progress = reporter.progress(sum(own.pages for own in order.training))
        examples, warnings = read_examples(root, order.training, progress)
        reporter.update(warnings=tuple(warnings))
        progress("Training", 0.0)
        model = fit(list(examples.values()), order.recipe.groups)
    wanted = [Wanted(os.fsdecode(file), max(numbers)) for file, numbers in order.scored]
    progress, pages = reporter.progress(sum(own.pages for own in wanted)), []
    outlines = read_outlines(root, wanted, model, False, progress)
    for (_, numbers), outline in zip(order.scored, outlines, strict=True):
        pages += [[own.text for own in outline.titles if own.page == k] for k in numbers]
        if outline.problem:
            reporter.warn(outline.problem)
    job.save_result(pages)


def _order(job: Job) -> _Order:
    return job.record("order", _Order)


PREDICTOR = Predictor(
    kind=KIND,
    task=EXTRACTION,
    inputs="words and labels",
    read=lambda job, dataset, split: read_result(job),
    stamp=lambda job, dataset, split: dataset.fingerprint,
    run_again=run_again,
)
