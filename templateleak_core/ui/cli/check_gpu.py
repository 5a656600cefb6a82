"""Check that a detector scores on the GPU as it does on the CPU, and time the GPU."""

import argparse

from templateleak_core._runtime.messages import InputError, counted
from templateleak_core.ui.cli import options
from templateleak_core.ui.cli.console import ConsoleProgress, print_text, warn
from templateleak_core.ui.cli.predict import add_detector_options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    add = parser.add_argument_group("model").add_argument
    add("--model", default="demo-small", help="a detector, as for predict (default: %(default)s)")
    add_detector_options(add)
    add(
        "--sample",
        type=int,
        default=200,
        metavar="N",
        help="the most test pages to score (default: %(default)s)",
    )
    add("--seconds", type=int, default=20, help="how long to time it for (default: %(default)s)")
    parser.epilog = "It exits with 1 if the scores differ by more than 0.1 points of mAP."


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core.experiments.models.gpu_check import TOLERANCE, CheckSettings, check_gpu
    from templateleak_core.experiments.models.weights import find_weights
    from templateleak_core.leakage.roles import scored_split

    if arguments.scheduler:
        raise InputError("check-gpu checks this machine. Run it on a worker, without --scheduler.")
    weights = find_weights(arguments.model)
    settings = CheckSettings(
        arguments.device, arguments.image_size, arguments.half, arguments.sample, arguments.seconds
    )
    with ConsoleProgress() as progress:
        dataset = options.plan_loading(arguments, progress).load(arguments.cache, progress)
        warn(dataset.warnings)
        split = scored_split(dataset, arguments.reference, arguments.target)
        found = check_gpu(dataset, split, weights, settings, progress)
    verdict = "agree: they are within" if found.agrees else "do not agree: they differ by more than"
    print_text(
        f"The scores {verdict} {100 * TOLERANCE:g} points of mAP.\n"
        f"Device   {found.device}\n"
        f"mAP      {100 * found.score:.2f} there, and {100 * found.cpu_score:.2f} on the CPU in "
        f"full precision, on {counted(found.pages, f'{split} page')}\n"
        f"Speed    {found.pages_per_second:,.1f} pages a second\n"
        f"Waiting  {found.waiting:.0%} of the time"
    )
    return 0 if found.agrees else 1
