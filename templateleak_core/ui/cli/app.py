"""Open the dashboard, on the demo when PATH is left out."""

import argparse
import gc
import os
from contextlib import suppress
from pathlib import Path

from templateleak_core._runtime.install import APP_FOLDER
from templateleak_core._runtime.messages import InputError
from templateleak_core._runtime.pool.executor import SCHEDULER_VARIABLE
from templateleak_core.ui.access import (
    DATA_FOLDER_VARIABLE,
    LOOPBACK_NAMES,
    START_VARIABLE,
    Access,
    chosen_token,
    is_loopback,
)
from templateleak_core.ui.cli.console import ConsoleProgress
from templateleak_core.ui.cli.options import SCHEDULER_HELP

_GC_THRESHOLD = 2000
"""Unlike a command, a server lives long enough to need garbage collection."""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", nargs="?", metavar="PATH", help="a data set's folder or file")
    add("--port", type=int, metavar="N", help="(default: the first free port from 8501)")
    add("--no-browser", action="store_true", help="do not open a browser tab")
    add("--scheduler", metavar="ADDRESS", help=SCHEDULER_HELP)
    add(
        "--host",
        default="127.0.0.1",
        help="the address to listen on (default: this machine only); others then need the token "
        "that is printed, or set in TEMPLATELEAK_TOKEN",
    )
    add("--data-folder", metavar="DIR", help="load only from here; needed to let other machines in")
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a further host name that browsers reach the dashboard by; may be repeated",
    )


def run(arguments: argparse.Namespace) -> int:
    from click import Abort
    from streamlit.web.cli import main as streamlit

    os.environ.update(environment(arguments))
    gc.set_threshold(_GC_THRESHOLD)
    with suppress(Abort):  # Ctrl-C is how a dashboard is meant to end.
        streamlit(streamlit_arguments(arguments), standalone_mode=False)
    return 0


def environment(arguments: argparse.Namespace) -> dict[str, str]:
    """Check the arguments, and return the variables that pass them on to the dashboard."""
    from templateleak_core._runtime.files import existing_path
    from templateleak_core.datasets.hub import repository_name
    from templateleak_core.datasets.loading.discovery import find_source

    if arguments.port is not None and not 0 < arguments.port < 65536:
        raise InputError(f"--port must be from 1 to 65535, not {arguments.port}.")
    chosen_token()
    variables = {SCHEDULER_VARIABLE: arguments.scheduler} if arguments.scheduler else {}
    folder = arguments.data_folder or os.environ.get(DATA_FOLDER_VARIABLE)
    if folder:
        if not existing_path(folder).is_dir():
            raise InputError(f"{folder}: the data folder must be a folder.")
        variables[DATA_FOLDER_VARIABLE] = str(existing_path(folder).resolve())
    elif not is_loopback(arguments.host) or arguments.allow_host:
        raise InputError(
            "That would let other machines in, so name the folder that they may load from with "
            "--data-folder."
        )
    if arguments.path and not folder and repository_name(arguments.path):
        variables[START_VARIABLE] = arguments.path
    elif arguments.path:
        path = existing_path(arguments.path).absolute()
        if folder:
            Access(True, Path(variables[DATA_FOLDER_VARIABLE])).require(path, arguments.path)
        with ConsoleProgress() as progress:
            find_source(arguments.path, progress)
        variables[START_VARIABLE] = str(path)
    return variables


def streamlit_arguments(arguments: argparse.Namespace) -> list[str]:
    """Return the command line for `streamlit`, with the host names that it should answer to."""
    words = ["run", str(APP_FOLDER / "app.py"), f"--server.address={arguments.host}"]
    if arguments.port:
        words.append(f"--server.port={arguments.port}")
    if arguments.no_browser:
        words.append("--server.headless=true")
    if named := [name for name in arguments.allow_host if "*" not in name]:
        # Streamlit then accepts this origin, even from a proxy that rewrites the Host header.
        words.append(f"--browser.serverAddress={named[-1]}")
    names = dict.fromkeys([*LOOPBACK_NAMES, *arguments.allow_host])
    return words + [f"--server.allowedHosts={name}" for name in names]
