"""Score every signal and threshold against templates that you know."""

import argparse
import json

from templateleak_core.ui.cli import options
from templateleak_core.ui.cli.console import ConsoleProgress, plain, warn

SCHEMA = 1


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    add = parser.add_argument_group("known groups").add_argument
    add("--groups", required=True, metavar="FILE.csv", help="a page,template table")
    options.add_grouping(parser, "all that the data set supports")
    unused = {"tau": None, "sweep": (), "permutations": 1, "seed": 0}
    parser.set_defaults(**unused, no_verify=False, no_corrections=True)
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print every signal and τ as JSON")


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core._runtime.files import existing_path
    from templateleak_core.leakage.auditor import Auditor
    from templateleak_core.leakage.review.known_groups import best_rows, read_groups, score_signals
    from templateleak_core.reports.terminal import validation_summary
    from templateleak_core.similarity.signals.registry import signal_named, usable_signals

    options.audit_settings(arguments, None)
    path, cache = existing_path(arguments.groups), not arguments.no_cache
    with ConsoleProgress() as progress:
        dataset = options.planned(arguments, progress).load(cache, progress)
        warn(dataset.warnings)
        groups, settings = read_groups(path, dataset), options.audit_settings(arguments, dataset)
        warn(groups.warnings)
        signals = [signal_named(arguments.signal)] if arguments.signal else usable_signals(dataset)
        scores = score_signals(Auditor(dataset, cache=cache), settings, signals, groups, progress)
    if not arguments.json:
        print(plain(validation_summary(scores, len(groups.pages))))
        return 0
    values = {
        "schema": SCHEMA,
        "pages": len(groups.pages),
        "templates": int(groups.templates.max()) + 1,
        "signals": [
            {
                "signal": best["signal"],
                "default_tau": signal_named(best["signal"]).default_tau,
                "best_tau": best["tau"],
                "sweep": json.loads(
                    scores[scores["signal"] == best["signal"]]
                    .drop(columns="signal")
                    .to_json(orient="records")
                ),
            }
            for best in best_rows(scores).to_dict("records")
        ],
        "warnings": list(groups.warnings),
    }
    print(json.dumps(values, indent=2, allow_nan=False))
    return 0
