"""Run a detector, an extractor or the title detector on the test split, and write its answers."""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from templateleak_core.cli import options
from templateleak_core.cli.console import ConsoleProgress, say, warn
from templateleak_core.errors import InputError
from templateleak_core.metric import F1, METRICS
from templateleak_core.paths import existing_path
from templateleak_core.phrases import counted

if TYPE_CHECKING:
    from templateleak_core.dataset import Dataset
    from templateleak_core.jobs.job import Job


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    add = parser.add_argument_group("model").add_argument
    add(
        "--model",
        required=True,
        help="a .pt or .onnx file, a Hugging Face id, FFDNet-L, FFDNet-S or demo-small; an "
        "extractor's folder; or titles, or a .json file from train-titles",
    )
    add("--metric", choices=METRICS, help="f1 takes a Hugging Face id for an extractor's")
    add("--device", default="auto", help="auto, cpu, cuda, cuda:N or mps (default: auto)")
    add("--image-size", type=int, metavar="PIXELS", help="(default: what it was trained at)")
    add("--out", type=Path, required=True, metavar="FILE", help="COCO results, or JSON Lines")
    parser.epilog = "If it is interrupted, the same command resumes it."


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core.auditing.roles import scored_split
    from templateleak_core.cli.watching import watcher
    from templateleak_core.evaluating.runs import read_job
    from templateleak_core.predictions.raw import RawPredictions
    from templateleak_core.predictions.truth import BoxTruth
    from templateleak_core.predictions.writing import json_lines, results_json
    from templateleak_core.workspace.files import check_output, write_whole

    make_job, model_file = _model(arguments)
    with ConsoleProgress() as progress:
        planned = options.planned(arguments, progress)
        check_output(arguments.out, "--out", [*planned.paths, Path(model_file or "")])
        dataset = planned.load(not arguments.no_cache, progress)
        warn(dataset.warnings)
        split = scored_split(dataset, arguments.reference, arguments.target)
        status = (job := make_job(dataset, split)).finish(watcher(progress))
    warn(status.warnings)
    if isinstance(raw := read_job(job, dataset, split), RawPredictions):
        pieces, warnings = results_json(raw, BoxTruth.of(dataset, split))
        found = counted(len(raw.scores), "box")
        warn(warnings)
    else:
        pieces, found = json_lines(raw, dataset, split), "the answers"
    write_whole(arguments.out, pieces)
    pages = counted(len(raw.page_keys), f"{split} page")
    say(f"Wrote {found} for {pages} to {arguments.out}. It ran on {status.device}.")
    return 0


def _model(given: argparse.Namespace) -> tuple[Callable[["Dataset", str], "Job"], str | None]:
    """How to run it on a split, and its file if it is one."""
    from templateleak_core.models.detection import detection_job
    from templateleak_core.models.title_detection import titles_job
    from templateleak_core.models.weights import find_weights
    from templateleak_core.titles.model import read_model
    from templateleak_core.training.extraction_job import extraction_job
    from templateleak_core.training.learner import find_learner

    name = os.path.expanduser(given.model)
    if name == "titles" or name.lower().endswith(".json"):
        model = None if name == "titles" else read_model(existing_path(name))
        return lambda dataset, split: titles_job(dataset, None, split, model=model), name
    if given.metric == F1.key or os.path.isfile(os.path.join(name, "config.json")):
        if not (learner := find_learner(given.model, device=given.device)).encoder:
            raise InputError(f"{given.model}: is a detector, so leave out --metric f1.")
        return partial(extraction_job, learner=learner, runs=[], cache=not given.no_cache), None
    weights = find_weights(given.model)
    how = weights, given.device, given.image_size
    return lambda dataset, split: detection_job(dataset, split, *how), weights.path
