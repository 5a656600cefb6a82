"""Retrain models with and without the shared templates, to measure what those are worth."""

import argparse
import json

from templateleak_core.experiments.settings import EXPERIMENTS, MAX_RUNS, MIN_DRAWS, Studying
from templateleak_core.leakage.settings import DEFAULT_PERMUTATIONS
from templateleak_core.ui.cli import options
from templateleak_core.ui.cli.console import ConsoleProgress, plain, warn


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    add = parser.add_argument_group("study").add_argument
    add(
        "--model",
        required=True,
        nargs="+",
        action="extend",
        help="extractors by Hugging Face id or folder; detectors as .pt files, or as yolo-small "
        "and yolo-large to train from nothing",
    )
    add(
        "--experiment",
        choices=EXPERIMENTS,
        help="resampled: official against template-disjoint splits; withheld: one test set, with "
        "and without its templates (default: both)",
    )
    add(
        "--runs",
        type=int,
        default=MAX_RUNS,
        metavar="N",
        help="resampled: 2 to 4 (default: 4)",
    )
    add(
        "--draws",
        type=int,
        default=MIN_DRAWS,
        metavar="N",
        help="withheld: from 3 (default: 3)",
    )
    options.add_training(parser)(
        "--image-size", type=int, metavar="PIXELS", help="for a detector (default: 640)"
    )
    options.add_clustering(parser)
    options.add_report(parser)
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON instead of a summary")
    parser.set_defaults(sweep=None, permutations=DEFAULT_PERMUTATIONS)


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core.experiments.study.design import design_each
    from templateleak_core.experiments.study.job import findings_of, runs_left, study_job
    from templateleak_core.experiments.study.result import SCHEMA, Finding
    from templateleak_core.experiments.training.learner import find_learner
    from templateleak_core.leakage.auditor import Auditor
    from templateleak_core.reports.terminal import study_summary
    from templateleak_core.ui.cli.console import announce_time, watcher

    given, cache = arguments, not arguments.no_cache
    options.audit_settings(given, None)
    studying = Studying(given.runs, given.draws)
    recipe = given.preset, given.epochs, given.learning_rate, given.device, given.image_size
    learners = list(dict.fromkeys(find_learner(model, *recipe) for model in given.model))
    experiments = [given.experiment] if given.experiment else EXPERIMENTS
    with ConsoleProgress() as progress:
        dataset = options.planned(given, progress).load(cache, progress)
        warn(dataset.warnings)
        for learner in learners:
            learner.check(dataset)
        auditor, outputs = Auditor(dataset, cache=cache), options.outputs(given, dataset)
        settings = options.audit_settings(given, dataset)
        designs, skipped = design_each(auditor, settings, studying, experiments, progress)
        warn(skipped)
        left = {own: runs for own in learners if (runs := runs_left(dataset, designs, own))}
        paces = announce_time(dataset, left, cache, progress) if left else {}
        if given.estimate:
            if given.json:
                seconds = sum(paces[own].seconds(runs, own.recipe) for own, runs in left.items())
                count = sum(map(len, left.values()))
                print(json.dumps({"schema": SCHEMA, "runs": count, "seconds": seconds}, indent=2))
            elif not left:
                print("Every run has been done.")
            return 0
        jobs = []
        for design, learner in ((design, own) for design in designs for own in learners):
            (job := study_job(dataset, design, learner, cache)).finish(watcher(progress))
            job.result(Finding)  # Says so if it is damaged.
            jobs.append(job)
        findings = list(findings_of(jobs).values())
        warn(outputs.write(auditor, auditor.audit(settings, progress), progress) if outputs else [])
    warn(list(dict.fromkeys(warning for finding in findings for warning in finding.warnings)))
    if given.json:
        values = {"schema": SCHEMA, "findings": [own.to_dict() for own in findings]}
        print(json.dumps(values | {"warnings": skipped}, indent=2, allow_nan=False))
    else:
        print(plain(study_summary(findings)))
    return 0
