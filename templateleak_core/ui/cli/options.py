"""The options and checks that commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.progress import Progress
from templateleak_core.experiments.training.recipe import PRESET_NAMES
from templateleak_core.leakage.settings import DEFAULT_PERMUTATIONS, Settings
from templateleak_core.similarity import settings as limits
from templateleak_core.ui.cli.console import warn

if TYPE_CHECKING:
    from templateleak_core.datasets.dataset import Dataset
    from templateleak_core.datasets.loading.load import Plan
    from templateleak_core.leakage.auditor import Auditor
    from templateleak_core.reports.report import Outputs


def add_data_set(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", metavar="PATH", help="a folder, a file, an archive or a Hugging Face id"
    )
    add = parser.add_argument_group("data set").add_argument
    add("--splits", metavar="FILE.csv", help="a document,split table that replaces the names'")
    add("--split-names", type=pairs, metavar="NAME=SPLIT,...", help="such as holdout=test")
    add("--images", metavar="DIR", help="the page images, if they lie outside the data set")
    add("--document-pattern", metavar="REGEX", help="its first group is a page name's document")
    add("--reference", metavar="SPLIT", help="the split that is trained on (default: train)")
    add("--target", metavar="SPLIT", help="the split that is scored on (default: test)")
    add("--scheduler", metavar="ADDRESS", help="a Dask cluster, for PDFs, images and detectors")
    add("--read-all", action="store_true", help="read every picture, even if that takes hours")
    add("--no-cache", action="store_true", help="neither read nor write cached data")


def add_grouping(parser: argparse.ArgumentParser, default_signal: str) -> Callable[..., object]:
    """Returns the group's `add_argument`."""
    add = parser.add_argument_group("grouping").add_argument
    signals = "combined, wording, aligned, text, image, layout, questions, business or headings"
    add("--signal", help=f"{signals} (default: {default_signal})")
    add(
        "--field", metavar="NAME", help="the key field or column that business compares; implies it"
    )
    add("--linkage", choices=limits.LINKAGES, default="single", help="(default: single)")
    add("--bins", type=int, metavar="B", help="4 to 128; implies layout (default: 32)")
    add(
        "--method",
        choices=limits.METHODS,
        help="implies questions where there are any, else layout (default: exact)",
    )
    return add


def add_clustering(parser: argparse.ArgumentParser) -> None:
    add = add_grouping(parser, limits.DEFAULT_SIGNAL)
    add("--tau", type=float, metavar="T", help="pages this similar match (default: by the signal)")
    add("--no-verify", action="store_true", help="with minhash: accept every LSH candidate")
    add("--no-corrections", action="store_true", help="ignore those made in the dashboard")


def add_audit(parser: argparse.ArgumentParser) -> None:
    add_clustering(parser)
    add = parser.add_argument_group("permutation test").add_argument
    add(
        "--sweep",
        type=_thresholds,
        metavar="T,T",
        help="further thresholds (default: by the signal)",
    )
    add(
        "--permutations",
        type=int,
        default=DEFAULT_PERMUTATIONS,
        metavar="N",
        help="shuffles (default: %(default)s)",
    )
    add("--seed", type=int, default=0, help="(default: 0)")


def add_report(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("report").add_argument
    add("--report", type=Path, metavar="FILE.html", help="write a report that opens offline")
    add("--private", action="store_true", help="in it, no page images, text or file names")
    add("--groups", type=Path, metavar="FILE.csv", help="in it, check τ against known templates")
    add("--tables", type=Path, metavar="DIR", help="the paper's tables as CSV, Markdown and LaTeX")
    add("--save", metavar="NAME", help="keep the audit, to reopen and compare")


def outputs(arguments: argparse.Namespace, dataset: "Dataset") -> "Outputs | None":
    """Those that were asked for, checked."""
    given = arguments
    if given.groups and not given.report and given.save is None:
        raise InputError("--groups adds to a report: give --report or --save, or run validate.")
    if given.private and not (given.report or given.tables):
        raise InputError("--private is for --report and --tables.")
    if not (given.report or given.tables) and given.save is None:
        return None
    from templateleak_core.reports.report import Outputs

    wanted = Outputs(given.report, given.private, given.tables, given.save, given.groups)
    wanted.check(dataset)
    return wanted


def planned(arguments: argparse.Namespace, progress: Progress) -> "Plan":
    from templateleak_core.datasets.loading.load import plan

    given = arguments
    how = given.splits, given.document_pattern, given.split_names, given.images
    return plan(given.path, *how, progress, read_all=given.read_all)


def audit_settings(arguments: argparse.Namespace, dataset: "Dataset | None") -> Settings:
    from templateleak_core.leakage.options import make_settings

    names = ("signal", "tau", "field", "bins", "method", "linkage", "sweep", "permutations", "seed")
    return make_settings(
        dataset,
        **{name: getattr(arguments, name) for name in (*names, "reference", "target")},
        verify=False if arguments.no_verify else None,
        corrections=not arguments.no_corrections,
    )


def announce_cost(auditor: "Auditor", settings: Settings) -> None:
    from templateleak_core.leakage.cost import high_cost

    if cost := high_cost(auditor, settings):
        warn([cost.sentence])


def pairs(text: str) -> dict[str, str]:
    """`a=b,c=d`, as an option's value."""
    parts = [entry.partition("=") for entry in text.split(",") if entry.strip()]
    if not all(name.strip() and equals for name, equals, _ in parts):
        raise argparse.ArgumentTypeError(f"expected pairs such as a=b,c=d, not {text}")
    return {name.strip(): value.strip() for name, _, value in parts}


def _thresholds(text: str) -> tuple[float, ...]:
    try:
        return tuple(float(value) for value in text.split(",") if value.strip())
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers such as 0.5,0.8, not {text}") from None


def add_training(parser: argparse.ArgumentParser) -> Callable[..., object]:
    """Returns the group's `add_argument`."""
    add = parser.add_argument_group("training").add_argument
    add("--preset", choices=PRESET_NAMES, default="quick", help="(default: quick, for a CPU)")
    add("--epochs", type=int, metavar="N", help="with quick (default: 3, or 20 for a detector)")
    add("--learning-rate", type=float, metavar="RATE", help="(default: the preset's)")
    add("--device", default="auto", help="auto, cpu, cuda, cuda:N or mps (default: auto)")
    add("--seed", type=int, default=0, help="(default: 0)")
    add("--estimate", action="store_true", help="only say how long it would take")
    parser.epilog = "If it is interrupted, the same command resumes it."
    return add
