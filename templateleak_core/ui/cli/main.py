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
from templateleak_core._runtime.messages import InputError
from templateleak_core._runtime.pool.executor import scheduled_on
from templateleak_core.ui.cli import (
    app,
    audit,
    check,
    check_gpu,
    conflicts,
    demo,
    evaluate,
    index,
    predict,
    saved,
    split,
    study,
    templates,
    titles,
    train,
    train_titles,
    validate,
)
from templateleak_core.ui.cli.console import say

COMMANDS = {
    "app": app,
    "audit": audit,
    "templates": templates,
    "conflicts": conflicts,
    "validate": validate,
    "evaluate": evaluate,
    "predict": predict,
    "check-gpu": check_gpu,
    "train": train,
    "study": study,
    "titles": titles,
    "train-titles": train_titles,
    "split": split,
    "index": index,
    "check": check,
    "saved": saved,
    "demo": demo,
}
_QUIET_DASK = {"distributed": "critical", "distributed.client": "critical"}
BAD_INPUT, INTERRUPTED, BROKEN_PIPE = 2, 130, 141


def command() -> int:
    """Run `main` with settings for the whole process. This is the console script."""
    # The garbage collector would spend half a second on the objects that libraries import.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Dask logs a traceback for a lost scheduler, which we report in one line.
    os.environ.setdefault("DASK_DISTRIBUTED__LOGGING", str(_QUIET_DASK))
    return main()


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. With no command, open the dashboard."""
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or words[0] not in (*COMMANDS, "-h", "--help", "--version"):
        close = get_close_matches(words[0], COMMANDS, 1, 0.75) if words else []
        if close and not os.path.exists(words[0]):
            say(f"error: {words[0]}: no such file or folder. Did you mean {close[0]}?")
            return BAD_INPUT
        words.insert(0, "app")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # Not every terminal can print τ.
    arguments = _parser().parse_args(words)
    try:
        say_once = cache(lambda: say(f"{COMPILING}..."))
        with scheduled_on(getattr(arguments, "scheduler", None)), when_compiling(say_once):
            status: int = COMMANDS[arguments.command].run(arguments)
        sys.stdout.flush()
    except InputError as error:
        say(f"error: {error}")
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output again on exit, which would print a second error.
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
    for name, module in COMMANDS.items():
        summary = module.__doc__
        module.configure(
            commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        )
    return parser
