"""Parse the command line, run a command, and turn bad input into a message and status 2."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cache

from templateleak_core._runtime import __version__
from templateleak_core._runtime.compiled import COMPILING, when_compiling
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.pool.executor import scheduled_on
from templateleak_core.ui.cli import (
    app,
    audit,
    demo,
    evaluate,
    predict,
    saved,
    split,
    study,
    titles,
    train,
    train_titles,
    validate,
)
from templateleak_core.ui.cli.console import say

COMMANDS = {
    "app": app,
    "audit": audit,
    "validate": validate,
    "evaluate": evaluate,
    "predict": predict,
    "train": train,
    "study": study,
    "titles": titles,
    "train-titles": train_titles,
    "split": split,
    "saved": saved,
    "demo": demo,
}
_QUIET_DASK = {"distributed": "critical", "distributed.client": "critical"}
BAD_INPUT, INTERRUPTED, BROKEN_PIPE = 2, 130, 141


def command() -> int:
    """As a process of its own. The collector would spend half a second on what libraries import."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Dask logs a traceback for a lost scheduler, which has a message of its own here.
    os.environ.setdefault("DASK_DISTRIBUTED__LOGGING", str(_QUIET_DASK))
    return main()


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or words[0] not in (*COMMANDS, "-h", "--help", "--version"):
        if (
            words
            and not os.path.exists(words[0])
            and (meant := get_close_matches(words[0], COMMANDS, 1, 0.75))
        ):
            say(f"error: {words[0]}: no such file or folder. Did you mean {meant[0]}?")
            return BAD_INPUT
        words.insert(0, "app")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # Not every terminal can print τ.
    arguments = _parser().parse_args(words)
    try:
        notice = cache(lambda: say(f"{COMPILING}..."))
        with scheduled_on(getattr(arguments, "scheduler", None)), when_compiling(notice):
            status: int = COMMANDS[arguments.command].run(arguments)
        sys.stdout.flush()
    except InputError as error:
        say(f"error: {error}")
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="templateleak",
        description="Find the templates that training and test documents share.",
        epilog="With no command, templateleak [PATH] opens the dashboard.",
    )
    parser.add_argument("--version", action="version", version=f"templateleak {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        summary = command.__doc__
        command.configure(
            commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        )
    return parser
