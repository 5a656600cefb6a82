"""Run a detector, an extractor or the title detector on the test split, and write its answers."""

import argparse
import os
from pathlib import Path

from templateleak_core.cli import options
from templateleak_core.cli.console import ConsoleProgress, say, warn
from templateleak_core.scoring.metric import F1, METRICS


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
    if arguments.model == "titles" or arguments.model.lower().endswith(".json"):
        return _find_titles(arguments)
    folder = os.path.isfile(os.path.join(os.path.expanduser(arguments.model), "config.json"))
    return (_extract if folder or arguments.metric == F1.key else _detect)(arguments)


def _extract(arguments: argparse.Namespace) -> int:
    from templateleak_core.auditing.roles import scored_split
    from templateleak_core.cli.watching import watcher
    from templateleak_core.errors import InputError
    from templateleak_core.models.sources import run_to_end
    from templateleak_core.phrases import counted
    from templateleak_core.predictions.writing import json_lines
    from templateleak_core.training.extraction_job import extraction_job, read_result
    from templateleak_core.training.learner import find_learner
    from templateleak_core.workspace.files import check_output, write_whole

    learner, cache = find_learner(arguments.model, device=arguments.device), not arguments.no_cache
    if not learner.encoder:
        raise InputError(f"{arguments.model}: is a detector, so leave out --metric f1.")
    with ConsoleProgress() as progress:
        planned = options.planned(arguments, progress)
        check_output(arguments.out, "--out", planned.paths)
        dataset = planned.load(cache, progress)
        warn(dataset.warnings)
        split = scored_split(dataset, arguments.reference, arguments.target)
        job = extraction_job(dataset, split, learner, [], cache)
        status = run_to_end(job, watcher(progress))
    warn(status.warnings)
    write_whole(arguments.out, json_lines(raw := read_result(job), dataset, split))
    pages = counted(len(raw.page_keys), f"{split} page")
    say(f"Wrote the answers for {pages} to {arguments.out}. It ran on {status.device}.")
    return 0


def _find_titles(arguments: argparse.Namespace) -> int:
    from templateleak_core.auditing.roles import scored_split
    from templateleak_core.cli.watching import watcher
    from templateleak_core.loading.files import existing_path
    from templateleak_core.models.sources import run_to_end
    from templateleak_core.models.title_detection import read_result, titles_job
    from templateleak_core.phrases import counted
    from templateleak_core.predictions.writing import json_lines
    from templateleak_core.titles.model import read_model
    from templateleak_core.workspace.files import check_output, write_whole

    files = [] if arguments.model == "titles" else [existing_path(arguments.model)]
    model = read_model(files[0]) if files else None
    with ConsoleProgress() as progress:
        planned = options.planned(arguments, progress)
        check_output(arguments.out, "--out", [*planned.paths, *files])
        dataset = planned.load(not arguments.no_cache, progress)
        warn(dataset.warnings)
        split = scored_split(dataset, arguments.reference, arguments.target)
        status = run_to_end(job := titles_job(dataset, None, split, model=model), watcher(progress))
    warn(status.warnings)
    write_whole(arguments.out, json_lines(raw := read_result(job), dataset, split))
    say(f"Wrote the titles of {counted(len(raw.page_keys), f'{split} page')} to {arguments.out}.")
    return 0


def _detect(arguments: argparse.Namespace) -> int:
    from templateleak_core.auditing.roles import scored_split
    from templateleak_core.cli.watching import watcher
    from templateleak_core.models.detection import detection_job, read_result
    from templateleak_core.models.sources import run_to_end
    from templateleak_core.models.weights import find_weights
    from templateleak_core.phrases import counted
    from templateleak_core.predictions.writing import results_json
    from templateleak_core.scoring.truth import BoxTruth
    from templateleak_core.workspace.files import check_output, write_whole

    weights = find_weights(arguments.model)
    with ConsoleProgress() as progress:
        planned = options.planned(arguments, progress)
        check_output(arguments.out, "--out", [*planned.paths, Path(weights.path or "")])
        dataset = planned.load(not arguments.no_cache, progress)
        warn(dataset.warnings)
        split = scored_split(dataset, arguments.reference, arguments.target)
        job = detection_job(dataset, split, weights, arguments.device, arguments.image_size)
        status = run_to_end(job, watcher(progress))
    raw = read_result(job)
    pieces, warnings = results_json(raw, BoxTruth.of(dataset, split))
    warn([*status.warnings, *warnings])
    write_whole(arguments.out, pieces)
    pages = counted(len(raw.page_keys), f"{split} page")
    boxes = counted(len(raw.scores), "box")
    say(f"Wrote {boxes} for {pages} to {arguments.out}. It ran on {status.device}.")
    return 0
