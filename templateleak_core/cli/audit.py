"""Measure how much of the test set shares a template with training, and test it against chance."""

import argparse
import json
from pathlib import Path

from templateleak_core import settings as limits
from templateleak_core.cli.console import ConsoleProgress, plain, say
from templateleak_core.errors import InputError

GATE_TRIPPED = 1
_WARNINGS_SHOWN = 50


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a data set's folder or file")

    add = parser.add_argument_group("data set").add_argument
    add("--splits", metavar="FILE.csv", help="a document,split table that replaces the names'")
    add("--document-pattern", metavar="REGEX", help="its first group is a page name's document")
    add("--reference", metavar="SPLIT", help="the split that is trained on (default: train)")
    add("--target", metavar="SPLIT", help="the split that is scored on (default: test)")
    add("--no-cache", action="store_true", help="neither read nor write cached data")

    add = parser.add_argument_group("grouping").add_argument
    add("--signal", help="what makes two pages alike (default: layout)")
    add("--tau", type=float, metavar="T", help="pages this similar match (default: 0.8)")
    add("--bins", type=int, default=limits.DEFAULT_BINS, metavar="B", help="4 to 128 (default: 32)")
    add("--method", choices=limits.METHODS, default="exact", help="(default: exact)")
    add("--no-verify", action="store_true", help="with minhash: accept every LSH candidate")

    add = parser.add_argument_group("permutation test").add_argument
    add(
        "--sweep",
        type=_thresholds,
        default=limits.DEFAULT_SWEEP,
        metavar="T,T",
        help="further thresholds (default: 0.5,0.6,0.8,0.95)",
    )
    add(
        "--permutations",
        type=int,
        default=limits.DEFAULT_PERMUTATIONS,
        metavar="N",
        help="shuffles (default: %(default)s)",
    )
    add("--seed", type=int, default=0, help="(default: 0)")

    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON instead of a summary")
    add("--pages", type=Path, metavar="FILE.csv", help="write a row for every page")
    add("--fail-above", type=float, metavar="FRACTION", help="exit with 1 if the overlap is higher")


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core.auditing.auditor import Auditor, make_settings
    from templateleak_core.loading.load import plan
    from templateleak_core.views.export import write_csv
    from templateleak_core.views.summary import summary

    limit, cache = arguments.fail_above, not arguments.no_cache
    if limit is not None and not 0 <= limit <= 1:
        raise InputError(f"--fail-above must be a fraction from 0 to 1, not {limit:g}.")
    options = ("signal", "tau", "bins", "method", "sweep", "permutations", "seed")
    settings = make_settings(
        **{name: getattr(arguments, name) for name in (*options, "reference", "target")},
        verify=not arguments.no_verify,
    )
    planned = plan(arguments.path, arguments.splits, arguments.document_pattern)
    if arguments.pages:
        _check_output(arguments.pages, planned.paths)
    with ConsoleProgress() as progress:
        dataset = planned.load(cache, progress)
        _warn(dataset.warnings)
        result = Auditor(dataset, cache=cache).audit(settings, progress)
    _warn(result.warnings)
    if arguments.pages:
        write_csv(result.pages(), arguments.pages)
    if arguments.json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        print(plain(summary(result)))
    if limit is None:
        return 0
    if result.overlap is None:
        raise InputError("--fail-above cannot be checked, because no overlap could be measured.")
    if result.overlap.fraction > limit:
        say(f"The overlap of {result.overlap.fraction:.4g} is above the limit of {limit:g}.")
        return GATE_TRIPPED
    return 0


def _thresholds(text: str) -> tuple[float, ...]:
    try:
        return tuple(float(value) for value in text.split(",") if value.strip())
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers such as 0.5,0.8, not {text}") from None


def _check_output(path: Path, inputs: list[Path]) -> None:
    """Fail before the work, not after it."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; --pages needs a file name.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: its folder does not exist.")
    if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
        raise InputError(f"{path}: is one of the data set's own files, and is left as it is.")


def _warn(warnings: tuple[str, ...]) -> None:
    for warning in warnings[:_WARNINGS_SHOWN]:
        say(f"warning: {warning}")
    if len(warnings) > _WARNINGS_SHOWN:
        say(f"warning: {len(warnings) - _WARNINGS_SHOWN:,} more; --json lists them all.")
