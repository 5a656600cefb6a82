"""Write the data set again with no template in two splits. Without --out, show what it costs."""

import argparse
import signal
from pathlib import Path

from templateleak_core.leakage.settings import STRATEGIES, Splitting
from templateleak_core.ui.cli import options
from templateleak_core.ui.cli.console import ConsoleProgress, print_json, print_text, warn


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    options.add_clustering(parser)
    add = parser.add_argument_group("splitting").add_argument
    add(
        "--strategy",
        choices=STRATEGIES,
        default="resplit",
        help="resplit assigns each group of pages to one split, filter-test drops the test pages "
        "that leak, and prune-train drops the training documents that do (default: resplit)",
    )
    add(
        "--shares",
        type=_parse_shares,
        metavar="SPLIT=SHARE,...",
        help="the splits' sizes, such as train=0.8,test=0.2 (default: as they are)",
    )
    add("--folds", type=int, metavar="K", help="make K grouped folds, each in its own folder")
    add(
        "--validation-splits",
        action="store_true",
        help="make one test set, and four 80/20 train and valid splits of the rest",
    )
    add("--by", metavar="COLUMN", help="a date or another field: the newest groups go to test")
    add("--also", default="", metavar="SIGNAL,...", help="keep these signals' clusters whole too")
    add("--families", action="store_true", help="keep the editions of a form together too")
    options.add_seed(add)
    add = options.add_output(parser)
    add("--out", metavar="DIR", help="write the data set to this new or empty folder")
    add("--format", metavar="coco|yolo", help="(default: the data set's format)")
    add("--overwrite", action="store_true", help="replace an earlier export in that folder")


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core.datasets.formats.registry import writer
    from templateleak_core.leakage.resplitting.export_folder import check_folder
    from templateleak_core.leakage.resplitting.resplit import plan_each, plan_resplit, write_resplit
    from templateleak_core.reports.sentences.fix_text import costs
    from templateleak_core.reports.terminal import fix_summary

    options.audit_settings(arguments, None)
    splitting = Splitting.of(
        arguments.strategy,
        arguments.shares,
        arguments.folds,
        arguments.validation_splits,
        arguments.by,
        arguments.also,
        arguments.families,
    )
    out, alternatives = arguments.out, []
    # Treat SIGTERM as Ctrl-C, so that a cancelled CI job removes its half-written export.
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with ConsoleProgress() as progress:
            dataset = options.load_dataset(arguments, progress)
            writer(dataset, arguments.format)  # Refuses a bad --format before the audit.
            if out:
                check_folder(Path(out).expanduser(), dataset, arguments.overwrite)
            auditor, settings = options.prepare_audit(arguments, dataset)
            result = plan_resplit(auditor, settings, splitting, progress)
            result.before.templates.prepare(progress)
            if out is not None:
                result = write_resplit(result, out, arguments.format, arguments.overwrite, progress)
            elif not arguments.json:
                alternatives = costs(plan_each(auditor, settings, splitting, progress))
    finally:
        signal.signal(signal.SIGTERM, handler)
    warn([*result.before.warnings, *result.warnings])
    if arguments.json:
        print_json(result.to_dict())
    else:
        print_text(fix_summary(result, alternatives))
    return 0


def _parse_shares(text: str) -> dict[str, float]:
    try:
        return {name: float(share.rstrip("%")) for name, share in options.parse_pairs(text).items()}
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected train=0.8,test=0.2, not {text}") from None
