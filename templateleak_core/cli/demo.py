"""Print the folder of the synthetic demo data set, generating it if need be."""

import argparse

from templateleak_core.cli.console import ConsoleProgress
from templateleak_core.demo.folder import ensure_demo


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'Try: templateleak audit "$(templateleak demo)"'


def run(arguments: argparse.Namespace) -> int:
    with ConsoleProgress() as progress:
        folder = ensure_demo(progress)
    print(folder)
    return 0
