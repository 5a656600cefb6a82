"""Score models on the overlap and the novel pages, and measure the gap between the two."""

import argparse
import json

from templateleak_core.scoring.settings import DEFAULT_MAX_DETS, PAGE_MATCHES, SCORERS, Scoring
from templateleak_core.ui.cli import options
from templateleak_core.ui.cli.console import ConsoleProgress, plain, warn


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    add = parser.add_argument_group("models").add_argument
    add(
        "--predictions",
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE_OR_DIR",
        help="for each model: COCO results, ultralytics' JSON or a folder of YOLO text files; or "
        "an extractor's JSON Lines, or its files in the data set's own format",
    )
    add("--lookup", action="store_true", help="also score the lookup baseline")
    add("--match-pages", choices=PAGE_MATCHES, help="(default: whichever matches most)")
    add(
        "--class-map",
        type=options.pairs,
        default={},
        metavar="FROM=TO,...",
        help="predicted ids or names, and their classes in the data set: 1=Text,2=CheckBox",
    )

    add = parser.add_argument_group("scoring").add_argument
    add(
        "--metric",
        metavar="map|f1",
        help="map for boxes, f1 for extraction (default: as predicted)",
    )
    add(
        "--max-dets",
        type=int,
        default=DEFAULT_MAX_DETS,
        metavar="N",
        help="detections that count, per page and class (default: %(default)s)",
    )
    add("--scorer", choices=SCORERS, default="fast", help="(default: fast)")
    add(
        "--scale-gap",
        type=float,
        metavar="G",
        help="the score between two model sizes, from 0 to 1 (default: between the first two)",
    )
    add(
        "--unseen-share",
        type=float,
        metavar="FRACTION",
        help="also score at this share of novel pages",
    )
    options.add_audit(parser)
    options.add_report(parser)
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON instead of a summary")


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core.experiments.evaluate import evaluate_sources, file_sources
    from templateleak_core.leakage.auditor import Auditor
    from templateleak_core.reports.terminal import evaluation_summary
    from templateleak_core.scoring.predictions.raw import Choices
    from templateleak_core.scoring.registry import DEFAULT_TASK, main_task, task_named

    options.audit_settings(arguments, None)
    cache = not arguments.no_cache
    scoring = Scoring(
        arguments.max_dets,
        arguments.scorer,
        arguments.scale_gap,
        arguments.unseen_share,
    )
    task = None if arguments.metric is None else task_named(arguments.metric)
    classes = tuple((key, name or None) for key, name in arguments.class_map.items())
    sources = file_sources(arguments.predictions, Choices(arguments.match_pages, classes), task)
    with ConsoleProgress() as progress:
        dataset = options.planned(arguments, progress).load(cache, progress)
        warn(dataset.warnings)
        auditor, outputs = Auditor(dataset, cache=cache), options.outputs(arguments, dataset)
        settings = options.audit_settings(arguments, dataset)
        options.announce_cost(auditor, settings)
        result = evaluate_sources(
            auditor,
            settings,
            scoring,
            sources,
            task,
            lookup=arguments.lookup,
            cache=cache,
            progress=progress,
        )
        warn(outputs.write(auditor, result, progress) if outputs else [])
    if not (sources or task) and (main := main_task(dataset)) not in (result.task, DEFAULT_TASK):
        scored = f"This scores the copying of {result.task.items}."
        warn([f"{scored} For {main.output}, add --metric {main.key}."])
    values = result.to_dict()
    warn(values["warnings"])
    if arguments.json:
        print(json.dumps(values, indent=2, allow_nan=False))
    else:
        print(plain(evaluation_summary(result)))
    return 0
