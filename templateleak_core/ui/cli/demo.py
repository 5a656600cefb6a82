"""Print the folder of the synthetic demo data set, generating it if need be."""

import argparse

from templateleak_core.ui.cli.console import ConsoleProgress


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'Try: templateleak audit "$(templateleak demo)"'


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core.datasets.demo.folder import ensure_demo

    with ConsoleProgress() as progress:
        folder = ensure_demo(progress)
    print(folder)
    return 0
