"""Find the pages whose labels disagree with those of the other pages of their template."""

import argparse
from pathlib import Path

from templateleak_core.ui.cli import options
from templateleak_core.ui.cli.console import ConsoleProgress, print_json, print_text, warn


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    options.add_clustering(parser)
    options.add_seed(parser.add_argument)
    add = options.add_output(parser)
    add("--out", type=Path, metavar="FILE.csv", help="write a row for every conflict")
    add("--dismissed", action="store_true", help="keep the dismissed ones in --out and --json")


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core._runtime.files import write_csv
    from templateleak_core.leakage.conflicts.finder import find_conflicts, require_labels

    with ConsoleProgress() as progress:
        require_labels(dataset := options.load_for_outputs(arguments, ["out"], progress))
        result = find_conflicts(options.named_clusters(arguments, dataset, progress), progress)
    warn(result.warnings)
    if arguments.out:
        write_csv(result.spreadsheet(dismissed=arguments.dismissed), arguments.out)
    if arguments.json:
        print_json(result.to_dict(dismissed=arguments.dismissed))
    else:
        from templateleak_core.reports.terminal import conflict_summary

        print_text(conflict_summary(result))
    return 0
