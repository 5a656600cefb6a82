"""Measure how much of the test set shares a template with training, and test it against chance."""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from templateleak_core.cli import options
from templateleak_core.cli.console import ConsoleProgress, plain, say, warn
from templateleak_core.errors import InputError
from templateleak_core.progress import Progress

if TYPE_CHECKING:
    from templateleak_core.auditing.auditor import Auditor
    from templateleak_core.auditing.result import Audit

GATE_TRIPPED = 1


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    options.add_audit(parser)
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON instead of a summary")
    add("--pages", type=Path, metavar="FILE.csv", help="write a row for every page")
    add("--fail-above", type=float, metavar="FRACTION", help="exit with 1 if the overlap is higher")


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core.auditing.auditor import Auditor
    from templateleak_core.views.export import write_csv
    from templateleak_core.views.summary import summary

    limit, cache = arguments.fail_above, not arguments.no_cache
    if limit is not None and not 0 <= limit <= 1:
        raise InputError(f"--fail-above must be a fraction from 0 to 1, not {limit:g}.")
    options.audit_settings(arguments, None)
    with ConsoleProgress() as progress:
        planned = options.planned(arguments, progress)
        if arguments.pages:
            options.check_output(arguments.pages, "--pages", planned.paths)
        dataset = planned.load(cache, progress)
        warn(dataset.warnings)
        auditor, settings = (
            Auditor(dataset, cache=cache),
            options.audit_settings(arguments, dataset),
        )
        result = auditor.audit(settings, progress)
        advice = _advice(auditor, result, progress)
    warn(result.warnings)
    if arguments.pages:
        write_csv(result.pages(), arguments.pages)
    if arguments.json:
        warn([advice] if advice else [])
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        print(plain(summary(result, advice)))
    if limit is None:
        return 0
    # Another linkage could let a test page's twin pass, so the gate uses connected components.
    overlap = auditor.overlap(
        replace(settings, grouping=replace(settings.grouping, linkage="single"))
    )
    if overlap is None:
        raise InputError("--fail-above cannot be checked, because no overlap could be measured.")
    if overlap.fraction > limit:
        say(f"The overlap of {overlap.fraction:.4g} is above the limit of {limit:g}.")
        return GATE_TRIPPED
    return 0


def _advice(auditor: "Auditor", result: "Audit", progress: Progress) -> str:
    """Where the signal finds next to nothing: what a robust one finds, if that is quick to see."""
    from templateleak_core.auditing import second_opinion as check
    from templateleak_core.views import wording

    signal = check.checking_signal(result)
    if signal is None or not check.finds_little(result):
        return ""
    if len(result.dataset) > check.QUICK_PAGES:
        return f"Check this with --signal {signal.name}, which holds on shifted and scaled pages."
    settings = check.checking_settings(result, signal)
    opinion = check.second_opinion(auditor, settings, signal, progress)
    more = f" Run again with --signal {signal.name}." if opinion.finds_more(result) else ""
    return wording.second_opinion(result, opinion) + more
