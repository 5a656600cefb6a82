"""Measure how much of the test set shares a template with training, and test it against chance."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from templateleak_core._runtime.compiled import warming_up
from templateleak_core._runtime.errors import InputError
from templateleak_core.ui.cli import options
from templateleak_core.ui.cli.console import ConsoleProgress, plain, say, warn

if TYPE_CHECKING:
    from templateleak_core.leakage.auditor import Auditor
    from templateleak_core.leakage.result import Audit

GATE_TRIPPED = 1


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    options.add_audit(parser)
    options.add_report(parser)
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON instead of a summary")
    add("--pages", type=Path, metavar="FILE.csv", help="write a row for every page")
    add(
        "--fail-above",
        type=float,
        metavar="FRACTION",
        help="exit with 1 if the overlap is higher, or with 2 if it could be",
    )


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core._runtime.csv_files import write_csv
    from templateleak_core._runtime.files import check_output
    from templateleak_core.leakage.auditor import Auditor

    limit, cache = arguments.fail_above, not arguments.no_cache
    if limit is not None and not 0 <= limit <= 1:
        raise InputError(f"--fail-above must be a fraction from 0 to 1, not {limit:g}.")
    options.audit_settings(arguments, None)
    with ConsoleProgress() as progress:
        planned = options.planned(arguments, progress)
        if arguments.pages:
            check_output(arguments.pages, "--pages", planned.paths)
        with warming_up():
            dataset = planned.load(cache, progress)
        warn(dataset.warnings)
        outputs = options.outputs(arguments, dataset)
        auditor, settings = (
            Auditor(dataset, cache=cache),
            options.audit_settings(arguments, dataset),
        )
        options.announce_cost(auditor, settings)
        result = auditor.audit(settings, progress)
        warn(outputs.write(auditor, result, progress) if outputs else [])
    # The summary has the omissions itself.
    warn([own for own in result.warnings if arguments.json or own not in result.omissions])
    if arguments.pages:
        write_csv(result.pages(), arguments.pages)
    if arguments.json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        from templateleak_core.reports.terminal import summary

        print(plain(summary(result)))
    return 0 if limit is None else _gate(auditor, result, limit)


def _gate(auditor: "Auditor", result: "Audit", limit: float) -> int:
    """Passes only if the overlap is known to be within the limit."""
    from templateleak_core.leakage.options import by_components

    overlap = auditor.overlap(by_components(result.settings))
    if overlap is None:
        raise InputError("--fail-above cannot be checked, because no overlap could be measured.")
    if overlap.fraction > limit:
        say(f"The overlap of {overlap.fraction:.4g} is above the limit of {limit:g}.")
        return GATE_TRIPPED
    highest = result.not_compared.highest_fraction(overlap)
    if highest is not None and highest > limit:
        raise InputError(
            f"--fail-above cannot be checked. The overlap is {overlap.fraction:.4g} among the "
            f"pages that were compared, but {result.not_compared.subject} could not be compared, "
            f"which could take it to {highest:.4g}, above the limit of {limit:g}."
        )
    return 0
