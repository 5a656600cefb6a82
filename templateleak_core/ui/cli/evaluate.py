"""Score models on the overlap and the novel pages, and measure the gap between the two."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from templateleak_core._runtime.messages import InputError, counted
from templateleak_core.scoring.settings import (
    DEFAULT_MAX_DETS,
    PAGE_MATCHES,
    SCORERS,
    Scoring,
    fraction,
)
from templateleak_core.ui.cli import options
from templateleak_core.ui.cli.console import ConsoleProgress, print_json, print_text, say, warn

if TYPE_CHECKING:
    from templateleak_core.scoring.result import Evaluation

REGRESSED = 1


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    add = parser.add_argument_group("models").add_argument
    add(
        "--predictions",
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE_OR_DIR",
        help="one for each model: COCO results, ultralytics' JSON or a folder of YOLO text files; "
        "or an extractor's JSON Lines, or its files in the data set's own format",
    )
    add("--lookup", action="store_true", help="also score a baseline that only memorises training")
    add("--match-pages", choices=PAGE_MATCHES, help="(default: whichever matches most)")
    add(
        "--class-map",
        type=options.parse_pairs,
        default={},
        metavar="FROM=TO,...",
        help="predicted ids or names, and their classes in the data set: 1=Text,2=CheckBox",
    )

    add = parser.add_argument_group("scoring").add_argument
    add(
        "--metric",
        metavar="map|f1",
        help="map for boxes, f1 for extraction (default: what the predictions suit)",
    )
    add(
        "--max-dets",
        type=int,
        default=DEFAULT_MAX_DETS,
        metavar="N",
        help="the most detections to score per page and class (default: %(default)s)",
    )
    add("--scorer", choices=SCORERS, default="fast", help="both score alike (default: fast)")
    add(
        "--scale-gap",
        type=float,
        metavar="G",
        help="the score difference between two model sizes, from 0 to 1, which the paper's verdict "
        "needs (default: that between the first two models)",
    )
    add(
        "--unseen-share",
        type=float,
        metavar="FRACTION",
        help="also give the expected score if this share of pages is novel",
    )
    options.add_audit(parser)
    options.add_report(parser)(
        "--report-model",
        metavar="NAME",
        help="the model that the report is about (default: the better of the first two)",
    )
    options.add_output(parser)(
        "--fail-on-regression",
        type=float,
        metavar="FRACTION",
        help="with --predictions OLD NEW: exit with 1 if a template's score drops by more than "
        "this, such as 0.05 for 5 points, and by more than chance explains",
    )


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core.experiments.evaluate import evaluate_sources, file_sources
    from templateleak_core.reports.terminal import evaluation_summary
    from templateleak_core.scoring.predictions.raw import MappingChoices
    from templateleak_core.scoring.registry import task_named

    options.audit_settings(arguments, None)
    scoring = Scoring(
        arguments.max_dets, arguments.scorer, arguments.scale_gap, arguments.unseen_share
    )
    if is_gate := arguments.fail_on_regression is not None:
        if len(arguments.predictions) != 2:
            raise InputError(
                "--fail-on-regression compares two models: give --predictions OLD NEW."
            )
        allowed = fraction("--fail-on-regression", arguments.fail_on_regression)
        scoring = replace(scoring, allowed_drop=allowed)
    task = None if arguments.metric is None else task_named(arguments.metric)
    classes = tuple((key, name or None) for key, name in arguments.class_map.items())
    sources = file_sources(
        arguments.predictions, MappingChoices(arguments.match_pages, classes), task
    )
    with ConsoleProgress() as progress:
        dataset = options.load_dataset(arguments, progress)
        outputs = options.report_outputs(arguments, dataset)
        auditor, settings = options.prepare_audit(arguments, dataset)
        result = evaluate_sources(
            auditor,
            settings,
            scoring,
            sources,
            task,
            lookup=arguments.lookup,
            cache=arguments.cache,
            progress=progress,
        )
        result.audit.templates.prepare(progress)
        if outputs:
            warn(outputs.write(auditor, result, progress))
    values = result.to_dict()
    warn(values["warnings"])
    if arguments.json:
        print_json(values)
    else:
        print_text(evaluation_summary(result))
    return _check_regressions(result) if is_gate else 0


def _check_regressions(result: "Evaluation") -> int:
    """Name each template that has regressed, and return the exit status."""
    from templateleak_core.reports.sentences.template_text import drop_line

    table = result.compare(amount=result.scoring.allowed_drop)
    if table.empty:
        raise InputError("--fail-on-regression cannot be checked, because no template has a score.")
    for row in table[table["regressed"]].to_dict("records"):
        pages = counted(row["test_pages"], "page")
        say(f"Regression on {row['template']}: {drop_line(row)} {result.task.metric} on {pages}.")
    old, new = result.trained_models
    if result.has_fallen(old, new, result.scoring.allowed_drop):
        say("The score has regressed on the split as a whole.")
    return REGRESSED if result.regressed else 0
