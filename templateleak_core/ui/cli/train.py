"""Fine-tune a Hugging Face token classifier on the training split, and score it on test."""

import argparse
import shutil
from pathlib import Path

from templateleak_core._runtime.messages import InputError
from templateleak_core.ui.cli import options
from templateleak_core.ui.cli.console import ConsoleProgress, print_text, say, warn

PREDICTIONS = "predictions.jsonl"


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    add = options.add_training(parser)
    add("--model", required=True, metavar="ID_OR_DIR", help="such as microsoft/layoutlmv3-base")
    add("--out", type=Path, metavar="DIR", help=f"a new folder, for the model and {PREDICTIONS}")


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core._runtime.files import write_whole
    from templateleak_core.experiments.training import extraction_job as extraction
    from templateleak_core.experiments.training.config import training_config
    from templateleak_core.leakage.roles import choose_roles
    from templateleak_core.reports.sentences.training_text import training_summary
    from templateleak_core.scoring.extraction.files import json_lines
    from templateleak_core.ui.cli.jobs import announce_time, watcher

    out, cache = arguments.out, arguments.cache
    recipe = arguments.preset, arguments.epochs, arguments.learning_rate, arguments.device
    config = training_config(arguments.model, *recipe)
    if not config.encoder:
        raise InputError(f"{arguments.model}: is a detector. The study command trains those.")
    if arguments.seed < 0:
        raise InputError(f"The seed must be 0 or more, not {arguments.seed}.")
    if out and (
        not out.parent.is_dir() or (out.exists() and (out.is_file() or any(out.iterdir())))
    ):
        raise InputError(f"{out}: --out needs a new or empty folder, inside one that exists.")
    with ConsoleProgress() as progress:
        dataset = options.plan_loading(arguments, progress).load(cache, progress)
        roles, notices = choose_roles(dataset, arguments.reference, arguments.target)
        if roles is None:
            raise InputError("Training needs two splits: one to train on and one to score.")
        warn([*dataset.warnings, *notices])
        runs = extraction.training_runs(dataset, roles, config.recipe.splits, arguments.seed)
        announce_time(dataset, {config: runs}, cache, progress)
        if arguments.estimate:
            return 0
        job = extraction.extraction_job(dataset, roles.target, config, runs, cache)
        warn(job.finish(watcher(progress)).warnings)
    print_text(training_summary(job, dataset, roles.target))
    folder = extraction.model_folder(job)
    if not out:
        say(f"The model is in {folder}.")
        return 0
    try:
        shutil.copytree(folder, out, dirs_exist_ok=True)
    except OSError as error:
        raise InputError(f"{out}: cannot be written. The model is in {folder}.") from error
    write_whole(out / PREDICTIONS, json_lines(extraction.read_result(job), dataset, roles.target))
    say(f"Wrote the model, and {PREDICTIONS} for evaluate --predictions, to {out}.")
    return 0
