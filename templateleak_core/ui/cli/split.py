"""Write the data set again with no template in two splits. Without --out, show what it costs."""

import argparse
import json
import signal
from pathlib import Path

from templateleak_core.leakage.settings import DEFAULT_PERMUTATIONS, STRATEGIES, Splitting
from templateleak_core.ui.cli import options
from templateleak_core.ui.cli.console import ConsoleProgress, plain, warn


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    options.add_clustering(parser)
    add = parser.add_argument_group("splitting").add_argument
    add("--strategy", choices=STRATEGIES, default="resplit", help="(default: resplit)")
    add(
        "--shares",
        type=_shares,
        metavar="SPLIT=SHARE,...",
        help="such as train=0.8,test=0.2 (default: as they are)",
    )
    add("--folds", type=int, metavar="K", help="K grouped folds, each in a folder of its own")
    add(
        "--validation-splits",
        action="store_true",
        help="one test set, four 80/20 splits of the rest",
    )
    add("--by", metavar="COLUMN", help="a date or another field: the newest groups go to test")
    add("--also", default="", metavar="SIGNAL,...", help="keep these signals' clusters whole too")
    add("--seed", type=int, default=0, help="(default: 0)")
    add = parser.add_argument_group("output").add_argument
    add("--out", metavar="DIR", help="a new or empty folder")
    add("--format", metavar="coco|yolo", help="(default: the data set's own)")
    add("--overwrite", action="store_true", help="replace an earlier export in that folder")
    add("--json", action="store_true", help="print JSON instead of a summary")
    parser.set_defaults(sweep=None, permutations=DEFAULT_PERMUTATIONS)


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core.datasets.formats.registry import writer
    from templateleak_core.leakage.auditor import Auditor
    from templateleak_core.leakage.resplitting.export_folder import check_folder
    from templateleak_core.leakage.resplitting.resplit import plan_each, plan_resplit, write_resplit
    from templateleak_core.reports.sentences.fix_text import costs
    from templateleak_core.reports.terminal import fix_summary

    given, cache, alternatives = arguments, not arguments.no_cache, []
    options.audit_settings(given, None)
    splitting = Splitting.of(
        given.strategy, given.shares, given.folds, given.validation_splits, given.by, given.also
    )
    # So that a cancelled job removes its draft, as Ctrl-C does.
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with ConsoleProgress() as progress:
            dataset = options.planned(given, progress).load(cache, progress)
            warn(dataset.warnings)
            writer(dataset, given.format)
            if given.out:
                check_folder(Path(given.out).expanduser(), dataset, given.overwrite)
            auditor, settings = (
                Auditor(dataset, cache=cache),
                options.audit_settings(given, dataset),
            )
            options.announce_cost(auditor, settings)
            result = plan_resplit(auditor, settings, splitting, progress)
            if given.out is not None:
                result = write_resplit(result, given.out, given.format, given.overwrite, progress)
            elif not given.json:
                alternatives = costs(plan_each(auditor, settings, splitting, progress))
    finally:
        signal.signal(signal.SIGTERM, handler)
    warn([*result.before.warnings, *result.warnings])
    if given.json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        print(plain(fix_summary(result, alternatives)))
    return 0


def _shares(text: str) -> dict[str, float]:
    try:
        return {name: float(share.rstrip("%")) for name, share in options.pairs(text).items()}
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected train=0.8,test=0.2, not {text}") from None
