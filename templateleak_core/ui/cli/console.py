"""Print results on standard output, and messages and progress on standard error."""

import json
import re
import sys
import time
from collections.abc import Sequence

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
"""These are replaced on output, so that a quoted file name cannot steer the terminal."""
_CLEAR_LINE = "\r\x1b[K"
_QUIET_SECONDS, _LOG_SECONDS = 1.0, 10.0
_WARNINGS_SHOWN = 50


def print_text(text: str) -> None:
    print(_CONTROL_CHARACTERS.sub("?", text))


def print_json(values: object) -> None:
    print(json.dumps(values, indent=2, allow_nan=False))


def say(message: str) -> None:
    """Print a line on standard error, over the progress line if there is one."""
    prefix = _CLEAR_LINE if sys.stderr.isatty() else ""
    print(prefix + _CONTROL_CHARACTERS.sub("?", message), file=sys.stderr)


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings[:_WARNINGS_SHOWN]:
        say(f"warning: {warning}")
    if len(warnings) > _WARNINGS_SHOWN:
        say(f"warning: {len(warnings) - _WARNINGS_SHOWN:,} more; audit --json lists them all.")


class ConsoleProgress:
    """Shows progress: one updating line on a terminal, and in a log a line every ten seconds."""

    def __init__(self) -> None:
        self._next_line = time.monotonic() + _QUIET_SECONDS

    def __call__(self, step: str, fraction: float) -> None:
        if sys.stderr.isatty():
            print(f"{_CLEAR_LINE}{step} {fraction:.0%}", end="", file=sys.stderr, flush=True)
        elif time.monotonic() > self._next_line:
            self._next_line = time.monotonic() + _LOG_SECONDS
            say(f"{step}... {fraction:.0%}")

    def __enter__(self) -> "ConsoleProgress":
        return self

    def __exit__(self, *_: object) -> None:
        if sys.stderr.isatty():
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
