"""Run a detector, an extractor or the title detector on the test split, and save the output."""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from templateleak_core._runtime.files import existing_path
from templateleak_core._runtime.messages import InputError, counted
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
        help="a detector (a .pt or .onnx file, a Hugging Face id, FFDNet-L, FFDNet-S or "
        "demo-small), an extractor's folder, or a title detector (the word titles, or a .json "
        "file from train-titles)",
    )
    add("--metric", choices=("map", "f1"), help="give f1 if the Hugging Face id is an extractor's")
    add_detector_options(add)
    add("--out", type=Path, required=True, metavar="FILE", help="COCO results, or JSON Lines")
    parser.epilog = options.RESUMES


def add_detector_options(add: options.AddArgument) -> None:
    add("--device", default="auto", help=options.DEVICE_HELP)
    add("--image-size", type=int, metavar="PIXELS", help="(default: the size in training)")
    add(
        "--half",
        action="store_true",
        help="run a detector in half precision, which suits a GPU but changes its score a little",
    )


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core._runtime.files import check_output, write_whole
    from templateleak_core.experiments.predictors import predictor_of
    from templateleak_core.leakage.roles import scored_split
    from templateleak_core.ui.cli.jobs import watcher

    make_job, model_file = _find_model(arguments)
    with ConsoleProgress() as progress:
        plan = options.plan_loading(arguments, progress)
        check_output(arguments.out, "--out", [*plan.paths, Path(model_file or "")])
        dataset = plan.load(arguments.cache, progress)
        warn(dataset.warnings)
        split = scored_split(dataset, arguments.reference, arguments.target)
        job = make_job(dataset, split)
        status = job.finish(watcher(progress))
    warn(status.warnings)
    predictor = predictor_of(job)
    raw = predictor.read(job, dataset, split)
    written = predictor.task.write(raw, dataset, split)
    warn(written.warnings)
    write_whole(arguments.out, written.pieces)
    pages = counted(len(raw.page_keys), f"{split} page")
    say(f"Wrote {written.contents} for {pages} to {arguments.out}. It ran on {status.device}.")
    return 0


def _find_model(
    arguments: argparse.Namespace,
) -> tuple[Callable[["Dataset", str], "Job"], str | None]:
    """Return a function that makes the job for --model on a split, and the model's file if any."""
    from templateleak_core.experiments.models.detection import detection_job
    from templateleak_core.experiments.models.title_detection import titles_job
    from templateleak_core.experiments.models.weights import find_weights
    from templateleak_core.experiments.training.config import training_config
    from templateleak_core.experiments.training.extraction_job import extraction_job
    from templateleak_core.titles.model import read_model

    name = os.path.expanduser(arguments.model)
    finds_titles = name == "titles" or name.lower().endswith(".json")
    extracts = arguments.metric == "f1" or os.path.isfile(os.path.join(name, "config.json"))
    if arguments.half and (finds_titles or extracts):
        raise InputError(f"{arguments.model}: --half is only for a detector of boxes.")
    if finds_titles:
        model = None if name == "titles" else read_model(existing_path(name))
        return lambda dataset, split: titles_job(dataset, None, split, model=model), name
    if extracts:
        if not (config := training_config(arguments.model, device=arguments.device)).encoder:
            raise InputError(f"{arguments.model}: is a detector, so leave out --metric f1.")
        return partial(extraction_job, config=config, runs=[], cache=arguments.cache), None
    weights = find_weights(arguments.model)
    detector = weights, arguments.device, arguments.image_size, arguments.half
    return lambda dataset, split: detection_job(dataset, split, *detector), weights.path
