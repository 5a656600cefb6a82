"""Run a detector, an extractor or the title detector on the test split, and write its answers."""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.files import existing_path
from templateleak_core._runtime.phrases import counted
from templateleak_core.experiments.predictors import predictor_of
from templateleak_core.ui.cli import options
from templateleak_core.ui.cli.console import ConsoleProgress, say, warn

if TYPE_CHECKING:
    from templateleak_core._runtime.jobs import Job
    from templateleak_core.datasets.dataset import Dataset


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    add = parser.add_argument_group("model").add_argument
    add(
        "--model",
        required=True,
        help="a .pt or .onnx file, a Hugging Face id, FFDNet-L, FFDNet-S or demo-small; an "
        "extractor's folder; or titles, or a .json file from train-titles",
    )
    add("--metric", choices=("map", "f1"), help="f1 takes a Hugging Face id for an extractor's")
    add("--device", default="auto", help="auto, cpu, cuda, cuda:N or mps (default: auto)")
    add("--image-size", type=int, metavar="PIXELS", help="(default: what it was trained at)")
    add("--out", type=Path, required=True, metavar="FILE", help="COCO results, or JSON Lines")
    parser.epilog = "If it is interrupted, the same command resumes it."


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core._runtime.files import check_output, write_whole
    from templateleak_core.leakage.roles import scored_split
    from templateleak_core.ui.cli.console import watcher

    make_job, model_file = _model(arguments)
    with ConsoleProgress() as progress:
        planned = options.planned(arguments, progress)
        check_output(arguments.out, "--out", [*planned.paths, Path(model_file or "")])
        dataset = planned.load(not arguments.no_cache, progress)
        warn(dataset.warnings)
        split = scored_split(dataset, arguments.reference, arguments.target)
        status = (job := make_job(dataset, split)).finish(watcher(progress))
    warn(status.warnings)
    predictor = predictor_of(job)
    raw = predictor.read(job, dataset, split)
    written = predictor.task.write(raw, dataset, split)
    warn(written.warnings)
    write_whole(arguments.out, written.pieces)
    pages = counted(len(raw.page_keys), f"{split} page")
    say(f"Wrote {written.contents} for {pages} to {arguments.out}. It ran on {status.device}.")
    return 0


def _model(given: argparse.Namespace) -> tuple[Callable[["Dataset", str], "Job"], str | None]:
    """How to run it on a split, and its file if it is one."""
    from templateleak_core.experiments.models.detection import detection_job
    from templateleak_core.experiments.models.title_detection import titles_job
    from templateleak_core.experiments.models.weights import find_weights
    from templateleak_core.experiments.training.extraction_job import extraction_job
    from templateleak_core.experiments.training.learner import find_learner
    from templateleak_core.titles.model import read_model

    name = os.path.expanduser(given.model)
    if name == "titles" or name.lower().endswith(".json"):
        model = None if name == "titles" else read_model(existing_path(name))
        return lambda dataset, split: titles_job(dataset, None, split, model=model), name
    if given.metric == "f1" or os.path.isfile(os.path.join(name, "config.json")):
        if not (learner := find_learner(given.model, device=given.device)).encoder:
            raise InputError(f"{given.model}: is a detector, so leave out --metric f1.")
        return partial(extraction_job, learner=learner, runs=[], cache=not given.no_cache), None
    weights = find_weights(given.model)
    how = weights, given.device, given.image_size
    return lambda dataset, split: detection_job(dataset, split, *how), weights.path
