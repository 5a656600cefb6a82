"""Write one file with which new batches can be checked for a data set's templates."""

import argparse
from pathlib import Path

from templateleak_core.ui.cli import options
from templateleak_core.ui.cli.console import ConsoleProgress, print_json, print_text, warn


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    options.add_clustering(parser)
    options.add_seed(parser.add_argument)
    add = options.add_output(parser)
    add("--out", type=Path, required=True, metavar="FILE", help="the index")
    add("--private", action="store_true", help="store no picture or name, and words only as hashes")
    add("--add", action="store_true", help="add these pages to the index that is at --out")
    add("--overwrite", action="store_true", help="replace whatever file is at --out")


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core.leakage.indexing.building import (
        add_batch,
        build_index,
        refuse_new_settings,
    )
    from templateleak_core.leakage.indexing.checking import check_batch
    from templateleak_core.leakage.indexing.file import check_start
    from templateleak_core.reports.sentences import batch_text

    path, lines = arguments.out, []
    if arguments.add:
        refuse_new_settings(vars(arguments))
        check_start(path)
    with ConsoleProgress() as progress:
        dataset = options.load_for_outputs(arguments, ["out"], progress)
        if arguments.add:
            checked = check_batch(dataset, path, arguments.cache, progress)
            lines.append(batch_text.headline(checked))
            index = add_batch(checked, progress)
        else:
            index = build_index(
                *options.prepare_audit(arguments, dataset),
                path,
                private=arguments.private,
                overwrite=arguments.overwrite,
                progress=progress,
            )
    warn(index.warnings)
    if arguments.json:
        print_json(index.to_dict())
    else:
        print_text("\n".join([*lines, batch_text.contents(index), f"Written to {path}"]))
    return 0
