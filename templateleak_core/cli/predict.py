"""Run an ultralytics detector on the test split, and write its predictions as COCO results."""

import argparse
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from templateleak_core.cli import options
from templateleak_core.cli.console import ConsoleProgress, say, warn

if TYPE_CHECKING:
    from collections.abc import Callable

    from templateleak_core.jobs.job import Status

_LOG_SECONDS = 30


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    add = parser.add_argument_group("detector").add_argument
    add(
        "--model",
        required=True,
        help="a .pt or .onnx file, a Hugging Face id, or FFDNet-L, FFDNet-S or demo-small",
    )
    add("--device", default="auto", help="auto, cpu, cuda, cuda:N or mps (default: auto)")
    add("--image-size", type=int, metavar="PIXELS", help="(default: what it was trained at)")
    add("--out", type=Path, required=True, metavar="FILE", help="the JSON file to write")
    parser.epilog = "If it is interrupted, the same command resumes it."


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core.auditing.roles import scored_split
    from templateleak_core.models.detection import detection_job, read_result
    from templateleak_core.models.sources import run_to_end
    from templateleak_core.models.weights import find_weights
    from templateleak_core.phrases import counted
    from templateleak_core.predictions.writing import results_json
    from templateleak_core.scoring.truth import Truth
    from templateleak_core.workspace.files import check_output, write_whole

    weights = find_weights(arguments.model)
    with ConsoleProgress() as progress:
        planned = options.planned(arguments, progress)
        check_output(arguments.out, "--out", [*planned.paths, Path(weights.path or "")])
        dataset = planned.load(not arguments.no_cache, progress)
        warn(dataset.warnings)
        split = scored_split(dataset, arguments.reference, arguments.target)
        job = detection_job(dataset, split, weights, arguments.device, arguments.image_size)
        status = run_to_end(job, _watcher(progress))
    raw = read_result(job)
    pieces, warnings = results_json(raw, Truth.of(dataset, split))
    warn([*status.warnings, *warnings])
    write_whole(arguments.out, pieces)
    pages = counted(len(raw.page_keys), f"{split} page")
    boxes = counted(len(raw.scores), "box")
    say(f"Wrote {boxes} for {pages} to {arguments.out}. It ran on {status.device}.")
    return 0


def _watcher(progress: ConsoleProgress) -> "Callable[[Status], None]":
    """On a terminal, one updating line. In a log, a line for each step and every half minute."""
    from templateleak_core.views.job_wording import job_progress

    step, said = "", 0.0

    def watch(status: "Status") -> None:
        nonlocal step, said
        if sys.stderr.isatty():
            progress(job_progress(status), status.fraction)
        elif status.step != step or time.monotonic() - said > _LOG_SECONDS:
            step, said = status.step, time.monotonic()
            say(job_progress(status))

    return watch
