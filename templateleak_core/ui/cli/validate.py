"""Score every signal and threshold against templates that you know."""

import argparse
import json

from templateleak_core.ui.cli import options
from templateleak_core.ui.cli.console import ConsoleProgress, print_json, print_text, warn

SCHEMA = 1


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    add = parser.add_argument_group("known groups").add_argument
    add("--groups", required=True, metavar="FILE.csv", help="a page,template table")
    options.add_grouping(parser, "all that the data set supports")
    parser.set_defaults(tau=None, verify=None, sweep=(), permutations=1)
    options.add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core._runtime.files import existing_path
    from templateleak_core.leakage.auditor import Auditor
    from templateleak_core.leakage.review.known_groups import best_rows, read_groups, score_signals
    from templateleak_core.reports.terminal import validation_summary
    from templateleak_core.similarity.signals.registry import signal_named, usable_signals

    options.audit_settings(arguments, None)
    path = existing_path(arguments.groups)
    with ConsoleProgress() as progress:
        dataset = options.load_dataset(arguments, progress)
        groups, settings = read_groups(path, dataset), options.audit_settings(arguments, dataset)
        warn(groups.warnings)
        signals = [signal_named(arguments.signal)] if arguments.signal else usable_signals(dataset)
        auditor = Auditor(dataset, cache=arguments.cache)
        scores = score_signals(auditor, settings, signals, groups, progress)
    if not arguments.json:
        print_text(validation_summary(scores, len(groups.pages)))
        return 0
    entries = []
    for best in best_rows(scores).to_dict("records"):
        name = best["signal"]
        sweep = scores[scores["signal"] == name].drop(columns="signal").to_json(orient="records")
        taus = {"default_tau": signal_named(name).default_tau, "best_tau": best["tau"]}
        entries.append({"signal": name, **taus, "sweep": json.loads(sweep)})
    counts = {"pages": len(groups.pages), "templates": int(groups.templates.max()) + 1}
    print_json({"schema": SCHEMA, **counts, "signals": entries, "warnings": list(groups.warnings)})
    return 0
