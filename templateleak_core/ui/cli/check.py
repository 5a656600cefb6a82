"""Call each page of a batch known or new against an index, and pick the pages to label first."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from templateleak_core._runtime.messages import InputError, whole_number
from templateleak_core.scoring.settings import fraction
from templateleak_core.ui.cli import options
from templateleak_core.ui.cli.console import ConsoleProgress, print_json, print_text, say, warn

if TYPE_CHECKING:
    from templateleak_core.leakage.indexing.result import Check

ABOVE_LIMIT = 1


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser, with_roles=False)
    parser.add_argument(
        "--index", type=Path, required=True, metavar="FILE", help="what index wrote"
    )
    add = options.add_output(parser)
    add("--pages", type=Path, metavar="FILE.csv", help="write a row for every page")
    add("--pick", type=int, default=0, metavar="N", help="choose this many pages to label first")
    add(
        "--evaluation",
        type=Path,
        metavar="FILE.json",
        help="what evaluate --json printed for the indexed data set: gives the score to expect",
    )
    add(
        "--fail-above",
        type=float,
        metavar="FRACTION",
        help="exit with 1 if a larger share of pages is new, or with 2 if that cannot be ruled out",
    )


def run(arguments: argparse.Namespace) -> int:
    import pandas as pd

    from templateleak_core._runtime.files import check_output, write_csv
    from templateleak_core.leakage.indexing.checking import check_batch
    from templateleak_core.leakage.indexing.file import check_start, reading
    from templateleak_core.leakage.indexing.forecast import read_evaluation
    from templateleak_core.leakage.indexing.result import Index

    count, scores = whole_number("--pick", arguments.pick, 0, 2**31), arguments.evaluation
    if (limit := arguments.fail_above) is not None:
        fraction("--fail-above", limit)
    check_start(arguments.index)
    if scores:
        with reading(arguments.index, verify=False) as file:
            known = Index(arguments.index, file.header())
        read_evaluation(scores, known.settings)
    with ConsoleProgress() as progress:
        plan = options.plan_loading(arguments, progress)
        if arguments.pages:
            inputs = [*plan.paths, arguments.index, *filter(None, [scores])]
            check_output(arguments.pages, "--pages", inputs)
        batch = plan.load(arguments.cache, progress)
        warn(batch.warnings)
        result = check_batch(batch, arguments.index, arguments.cache, progress)
    warn(result.warnings)
    picked = result.pick(count)
    if arguments.pages:
        ranks = {"pick": pd.Series(range(1, len(picked) + 1), picked.index, "Int64")}
        write_csv(result.pages().assign(**ranks if count else {}), arguments.pages)
    if arguments.json:
        print_json(result.to_dict(count, scores))
    else:
        from templateleak_core.reports.terminal import check_summary

        print_text(check_summary(result, picked, result.expected_scores(scores) if scores else []))
    return 0 if limit is None else _check_limit(result, limit)


def _check_limit(result: "Check", limit: float) -> int:
    """Return the exit status for --fail-above: 0 only if the share is known to be within it."""
    share, highest = result.new_share, result.highest_share
    if share is None or highest is None:
        raise InputError("--fail-above cannot be checked, because no page could be compared.")
    if share > limit:
        say(f"The share of new pages, {share:.4g}, is above the limit of {limit:g}.")
        return ABOVE_LIMIT
    if highest > limit:
        raise InputError(
            f"--fail-above cannot be checked. {result.not_compared.subject} could not be compared, "
            f"which could take the share of new pages from {share:.4g} to {highest:.4g}."
        )
    return 0
