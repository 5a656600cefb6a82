"""The options that several commands share: declare them, and turn their values into objects.

The `add_*` functions that return something return their group's `add_argument`, to extend it.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from templateleak_core._runtime.messages import InputError, Progress
from templateleak_core.experiments.training.recipe import PRESET_NAMES
from templateleak_core.leakage.settings import DEFAULT_PERMUTATIONS, Settings
from templateleak_core.similarity.settings import DEFAULT_SIGNAL, LINKAGES, METHODS
from templateleak_core.ui.cli.console import warn

if TYPE_CHECKING:
    from templateleak_core.datasets.dataset import Dataset
    from templateleak_core.datasets.loading.load import Plan
    from templateleak_core.leakage.auditor import Auditor
    from templateleak_core.leakage.result import Audit
    from templateleak_core.reports.report import Outputs

AddArgument = Callable[..., argparse.Action]
DEVICE_HELP = "auto, cpu, cuda, cuda:N or mps (default: auto)"
SCHEDULER_HELP = "a Dask scheduler, whose workers read PDFs and images and run detectors"
RESUMES = "If it is interrupted, the same command resumes it."


def add_data_set(parser: argparse.ArgumentParser, *, with_roles: bool = True) -> None:
    parser.add_argument(
        "path", metavar="PATH", help="a folder, a file, an archive or a Hugging Face id"
    )
    add = parser.add_argument_group("data set").add_argument
    add("--splits", metavar="FILE.csv", help="take the splits from this document,split table")
    add(
        "--split-names",
        type=parse_pairs,
        metavar="NAME=SPLIT,...",
        help="other names for splits, such as holdout=test",
    )
    add("--images", metavar="DIR", help="the page images, if they lie outside the data set")
    add("--document-pattern", metavar="REGEX", help="group 1 is the document in a page's name")
    if with_roles:
        add("--reference", metavar="SPLIT", help="the split that is trained on (default: train)")
        add("--target", metavar="SPLIT", help="the split that is scored on (default: test)")
    add("--scheduler", metavar="ADDRESS", help=SCHEDULER_HELP)
    add("--read-all", action="store_true", help="read every picture, even if that takes hours")
    add("--no-cache", dest="cache", action="store_false", help="neither read nor write cached data")


def add_grouping(parser: argparse.ArgumentParser, default_signal: str) -> AddArgument:
    """Add the options that say how pages are compared, without the threshold."""
    add = parser.add_argument_group("grouping").add_argument
    signals = "combined, wording, aligned, text, image, layout, questions, business or headings"
    add("--signal", help=f"what pages are compared by: {signals} (default: {default_signal})")
    add("--field", metavar="NAME", help="the field or column to compare; implies --signal business")
    add(
        "--linkage",
        choices=LINKAGES,
        default="single",
        help="how matches are joined into clusters (default: single)",
    )
    add(
        "--bins",
        type=int,
        metavar="B",
        help="bins along each side of a page, 4 to 128; implies --signal layout (default: 32)",
    )
    add(
        "--method",
        choices=METHODS,
        help="how matching pairs are found; implies --signal questions if the data set has "
        "questions, or else layout (default: exact)",
    )
    return add


def add_clustering(parser: argparse.ArgumentParser) -> None:
    """Add every option that decides the clusters."""
    add = add_grouping(parser, DEFAULT_SIGNAL)
    add("--tau", type=float, metavar="T", help="pages this similar match (default: the signal's)")
    add(
        "--no-verify",
        dest="verify",
        action="store_false",
        default=None,  # True would imply a signal that has a choice of method.
        help="with --method minhash: accept every candidate pair unchecked",
    )
    add(
        "--no-corrections",
        dest="corrections",
        action="store_false",
        help="ignore the corrections to clusters that were made in the dashboard",
    )


def add_audit(parser: argparse.ArgumentParser) -> None:
    add_clustering(parser)
    add = parser.add_argument_group("permutation test").add_argument
    add(
        "--sweep",
        type=_parse_thresholds,
        metavar="T,T",
        help="further thresholds to report (default: four that suit the signal)",
    )
    add(
        "--permutations",
        type=int,
        default=DEFAULT_PERMUTATIONS,
        metavar="N",
        help="the number of random splits to compare with (default: %(default)s)",
    )
    add_seed(add)


def add_training(parser: argparse.ArgumentParser) -> AddArgument:
    add = parser.add_argument_group("training").add_argument
    add("--preset", choices=PRESET_NAMES, default="quick", help="(default: quick, for a CPU)")
    add("--epochs", type=int, metavar="N", help="for --preset quick (default: 3; a detector: 20)")
    add("--learning-rate", type=float, metavar="RATE", help="(default: the preset's)")
    add("--device", default="auto", help=DEVICE_HELP)
    add_seed(add)
    add("--estimate", action="store_true", help="only say how long it would take")
    parser.epilog = RESUMES
    return add


def add_seed(add: AddArgument) -> None:
    add("--seed", type=int, default=0, help="seeds every random draw (default: 0)")


def add_report(parser: argparse.ArgumentParser) -> AddArgument:
    add = parser.add_argument_group("report").add_argument
    add("--report", type=Path, metavar="FILE.html", help="write a report that opens offline")
    add("--summary", type=Path, metavar="FILE.html", help="write its first page alone, to print")
    add("--private", action="store_true", help="leave out page images, text and file names")
    add("--groups", type=Path, metavar="FILE.csv", help="known templates, to check τ against")
    add("--tables", type=Path, metavar="DIR", help="the paper's tables as CSV, Markdown and LaTeX")
    add("--save", metavar="NAME", help="keep the audit, to reopen and compare")
    parser.set_defaults(report_model=None)
    return add


def add_output(parser: argparse.ArgumentParser) -> AddArgument:
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON instead of a summary")
    return add


def parse_pairs(text: str) -> dict[str, str]:
    """Parse an option's value of the form `a=b,c=d`."""
    parts = [entry.partition("=") for entry in text.split(",") if entry.strip()]
    if not all(name.strip() and equals for name, equals, _ in parts):
        raise argparse.ArgumentTypeError(f"expected pairs such as a=b,c=d, not {text}")
    return {name.strip(): value.strip() for name, _, value in parts}


def _parse_thresholds(text: str) -> tuple[float, ...]:
    try:
        return tuple(float(value) for value in text.split(",") if value.strip())
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers such as 0.5,0.8, not {text}") from None


def plan_loading(arguments: argparse.Namespace, progress: Progress) -> "Plan":
    """Find the data set's files without loading them, so that outputs can be checked first."""
    from templateleak_core.datasets.loading.load import plan

    reading = arguments.splits, arguments.document_pattern, arguments.split_names, arguments.images
    return plan(arguments.path, *reading, progress, read_all=arguments.read_all)


def load_dataset(arguments: argparse.Namespace, progress: Progress) -> "Dataset":
    """Load the data set, and print its warnings."""
    dataset = plan_loading(arguments, progress).load(arguments.cache, progress)
    warn(dataset.warnings)
    return dataset


def load_for_outputs(
    arguments: argparse.Namespace, outputs: Sequence[str], progress: Progress
) -> "Dataset":
    """Check the grouping options and the files that the named options write, and then load."""
    from templateleak_core._runtime.compiled import warming_up
    from templateleak_core._runtime.files import check_output

    audit_settings(arguments, None)
    plan = plan_loading(arguments, progress)
    for option in outputs:
        if path := getattr(arguments, option):
            check_output(path, f"--{option}", plan.paths)
    with warming_up():
        dataset = plan.load(arguments.cache, progress)
    warn(dataset.warnings)
    return dataset


def named_clusters(
    arguments: argparse.Namespace, dataset: "Dataset", progress: Progress
) -> "Audit":
    """Audit with no sweep and no test against chance, and name the templates."""
    auditor, settings = prepare_audit(arguments, dataset)
    result = auditor.audit(replace(settings, sweep=(), permutations=1), progress)
    result.templates.prepare(progress)
    return result


def audit_settings(arguments: argparse.Namespace, dataset: "Dataset | None") -> Settings:
    """Return the audit's settings. With no data set, this checks the options before a long load."""
    from templateleak_core.leakage.options import settings_from

    return settings_from(dataset, vars(arguments))


def prepare_audit(arguments: argparse.Namespace, dataset: "Dataset") -> tuple["Auditor", Settings]:
    """Return an auditor and its settings, and warn if those settings will be slow."""
    from templateleak_core.leakage.auditor import Auditor, high_cost

    auditor, settings = Auditor(dataset, cache=arguments.cache), audit_settings(arguments, dataset)
    if cost := high_cost(auditor, settings):
        warn([cost.sentence])
    return auditor, settings


def report_outputs(arguments: argparse.Namespace, dataset: "Dataset") -> "Outputs | None":
    """Check the report options, and return what they ask to be written, if anything."""
    report, tables, name = arguments.report, arguments.tables, arguments.save
    if arguments.groups and not report and name is None:
        raise InputError("--groups adds to a report: give --report or --save, or run validate.")
    summary, model = arguments.summary, arguments.report_model
    if arguments.private and not (report or summary or tables):
        raise InputError("--private is for --report, --summary and --tables.")
    if model is not None and not (report or summary) and name is None:
        raise InputError("--report-model is for --report, --summary and --save.")
    if not (report or summary or tables) and name is None:
        return None
    from templateleak_core.reports.report import Outputs

    outputs = Outputs(report, summary, model, arguments.private, tables, name, arguments.groups)
    outputs.check(dataset)
    return outputs
