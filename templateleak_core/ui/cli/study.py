"""Retrain models with and without the shared templates, to measure what they add to a score."""

import argparse
from itertools import product

from templateleak_core.experiments.settings import EXPERIMENTS, MAX_RUNS, MIN_DRAWS, StudySettings
from templateleak_core.ui.cli import options
from templateleak_core.ui.cli.console import ConsoleProgress, print_json, print_text, warn


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    add = parser.add_argument_group("study").add_argument
    add(
        "--model",
        required=True,
        nargs="+",
        action="extend",
        help="extractors by Hugging Face id or folder; detectors as .pt files, or as yolo-small "
        "and yolo-large to train from scratch",
    )
    add(
        "--experiment",
        choices=EXPERIMENTS,
        help="resampled compares the official splits with ones that share no template; withheld "
        "trains with and without some of the test set's templates (default: both)",
    )
    add(
        "--runs",
        type=int,
        default=MAX_RUNS,
        metavar="N",
        help="for resampled: training runs on each kind of split, 2 to 4 (default: 4)",
    )
    add(
        "--draws",
        type=int,
        default=MIN_DRAWS,
        metavar="N",
        help="for withheld: random draws of the templates to withhold, at least 3 (default: 3)",
    )
    add = options.add_training(parser)
    add("--image-size", type=int, metavar="PIXELS", help="for a detector (default: 640)")
    options.add_clustering(parser)
    options.add_report(parser)
    options.add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core.experiments.study.design import design_experiments
    from templateleak_core.experiments.study.job import findings_of, runs_left, study_job
    from templateleak_core.experiments.study.result import SCHEMA, Finding
    from templateleak_core.experiments.training.config import training_config
    from templateleak_core.leakage.auditor import Auditor
    from templateleak_core.reports.terminal import study_summary
    from templateleak_core.ui.cli.jobs import announce_time, watcher

    options.audit_settings(arguments, None)
    cache, study_settings = arguments.cache, StudySettings(arguments.runs, arguments.draws)
    recipe = arguments.preset, arguments.epochs, arguments.learning_rate, arguments.device
    named = (training_config(model, *recipe, arguments.image_size) for model in arguments.model)
    configs = list(dict.fromkeys(named))
    experiments = [arguments.experiment] if arguments.experiment else EXPERIMENTS
    with ConsoleProgress() as progress:
        dataset = options.load_dataset(arguments, progress)
        for config in configs:
            config.check(dataset)
        auditor, outputs = Auditor(dataset, cache=cache), options.report_outputs(arguments, dataset)
        settings = options.audit_settings(arguments, dataset)
        designs, skipped = design_experiments(
            auditor, settings, study_settings, experiments, progress
        )
        warn(skipped)
        left = {model: runs for model in configs if (runs := runs_left(dataset, designs, model))}
        speeds = announce_time(dataset, left, cache, progress) if left else {}
        if arguments.estimate:
            if arguments.json:
                seconds = sum(speeds[model].seconds(left[model], model.recipe) for model in left)
                count = sum(map(len, left.values()))
                print_json({"schema": SCHEMA, "runs": count, "seconds": seconds})
            elif not left:
                print("Every run has been done.")
            return 0
        jobs = []
        for design, config in product(designs, configs):
            job = study_job(dataset, design, config, cache)
            job.finish(watcher(progress))
            job.result(Finding)  # Raises if the saved result is damaged.
            jobs.append(job)
        findings = list(findings_of(jobs).values())
        if outputs:
            warn(outputs.write(auditor, auditor.audit(settings, progress), progress))
    warn(list(dict.fromkeys(warning for finding in findings for warning in finding.warnings)))
    if arguments.json:
        entries = [finding.to_dict() for finding in findings]
        print_json({"schema": SCHEMA, "findings": entries, "warnings": skipped})
    else:
        print_text(study_summary(findings))
    return 0
