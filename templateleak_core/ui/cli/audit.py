"""Measure how much of the test set shares a template with training, and test it against chance."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from templateleak_core._runtime.messages import InputError
from templateleak_core.ui.cli import options
from templateleak_core.ui.cli.console import ConsoleProgress, print_json, print_text, say, warn

if TYPE_CHECKING:
    from templateleak_core.leakage.auditor import Auditor
    from templateleak_core.leakage.result import Audit

ABOVE_LIMIT = 1


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    options.add_audit(parser)
    options.add_report(parser)
    add = options.add_output(parser)
    add("--pages", type=Path, metavar="FILE.csv", help="write a row for every page")
    add(
        "--fail-above",
        type=float,
        metavar="FRACTION",
        help="exit with 1 if the overlap is above this, or with 2 if that cannot be ruled out",
    )


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core._runtime.files import write_csv

    limit = arguments.fail_above
    if limit is not None and not 0 <= limit <= 1:
        raise InputError(f"--fail-above must be a fraction from 0 to 1, not {limit:g}.")
    with ConsoleProgress() as progress:
        dataset = options.load_for_outputs(arguments, ["pages"], progress)
        outputs = options.report_outputs(arguments, dataset)
        auditor, settings = options.prepare_audit(arguments, dataset)
        result = auditor.audit(settings, progress)
        if arguments.pages:
            result.templates.prepare(progress)
        if outputs:
            warn(outputs.write(auditor, result, progress))
    in_summary = () if arguments.json else result.omissions
    warn([warning for warning in result.warnings if warning not in in_summary])
    if arguments.pages:
        write_csv(result.pages(), arguments.pages)
    if arguments.json:
        print_json(result.to_dict())
    else:
        from templateleak_core.reports.terminal import summary

        print_text(summary(result))
    return 0 if limit is None else _check_limit(auditor, result, limit)


def _check_limit(auditor: "Auditor", result: "Audit", limit: float) -> int:
    """Return the exit status for --fail-above: 0 only if the overlap is known to be within it."""
    from templateleak_core.leakage.options import with_single_linkage

    overlap = auditor.overlap(with_single_linkage(result.settings))
    if overlap is None:
        raise InputError("--fail-above cannot be checked, because no overlap could be measured.")
    if overlap.fraction > limit:
        say(f"The overlap of {overlap.fraction:.4g} is above the limit of {limit:g}.")
        return ABOVE_LIMIT
    highest = result.not_compared.highest_fraction(overlap)
    if highest is not None and highest > limit:
        raise InputError(
            f"--fail-above cannot be checked. The overlap is {overlap.fraction:.4g} among the "
            f"pages that were compared, but {result.not_compared.subject} could not be compared, "
            f"which could take it to {highest:.4g}, above the limit of {limit:g}."
        )
    return 0
