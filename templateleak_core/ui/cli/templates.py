"""List the data set's templates by name, with their families and their pages in each split."""

import argparse
from pathlib import Path

from templateleak_core._runtime.messages import InputError
from templateleak_core.ui.cli import options
from templateleak_core.ui.cli.console import ConsoleProgress, print_json, print_text, warn


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    options.add_clustering(parser)
    options.add_seed(parser.add_argument)
    add = options.add_output(parser)
    add("--out", type=Path, metavar="FILE.csv", help="write a row for every template")
    add("--gallery", type=Path, metavar="FILE.html", help="write their pictures to one file")


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core._runtime.files import write_csv, write_whole
    from templateleak_core.leakage.catalogue import Catalogue

    if (
        arguments.out
        and arguments.gallery
        and arguments.out.resolve() == arguments.gallery.resolve()
    ):
        raise InputError(f"{arguments.out}: --out and --gallery need a file each.")
    with ConsoleProgress() as progress:
        dataset = options.load_for_outputs(arguments, ["out", "gallery"], progress)
        catalogue = Catalogue(options.named_clusters(arguments, dataset, progress))
        if arguments.out:
            write_csv(catalogue.table(), arguments.out)
        if arguments.gallery:
            from templateleak_core.reports.html.gallery import gallery_html

            write_whole(arguments.gallery, [gallery_html(catalogue, progress)])
    warn(catalogue.warnings)
    if arguments.json:
        print_json(catalogue.to_dict())
    else:
        from templateleak_core.reports.terminal import catalogue_summary

        print_text(catalogue_summary(catalogue))
    return 0
