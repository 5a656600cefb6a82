"""Put a new export in the place of an earlier one. Only what the earlier one wrote is deleted."""

import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from templateleak_core.exporting.marker import contents, written_files
from templateleak_core.exporting.user_files import keep_user_files, remove
from templateleak_core.phrases import counted, listed, printable
from templateleak_core.progress import Progress

_FileState = tuple[int, int, int]


def replace_export(place: Path, draft: Path, progress: Progress) -> list[str]:
    """Move the draft to `place`, and return a warning if anything there had to be set aside."""
    states = {path: _state(place / path) for path in contents(place)}
    written = written_files(place, list(states), progress)
    if written is None:
        aside = _swap(place, draft)
        return [
            printable(
                "The earlier export has no list of its files, so they could not be told from "
                f"yours. It was moved whole to {aside}. Take what you need, and delete the rest."
            )
        ]
    kept = keep_user_files(place, draft, [path for path in states if path not in written], progress)
    unchanged = [path for path, same in written.items() if same]
    aside = _swap(place, draft)
    _remove_unless_changed(aside, {path: states[path] for path in (*unchanged, *kept)})
    if not (left := list(contents(aside))):
        aside.rmdir()
        return []
    return [
        printable(
            f"Moved to {aside}: {counted(len(left), 'file')} that you added or edited in the "
            "earlier export, which the new one would have overwritten or read as data: "
            f"{listed(left, len(left))}."
        )
    ]


def _swap(place: Path, draft: Path) -> Path:
    """Return where the earlier export now is: in plain view, in case the process is killed."""
    names = (f"{place.name}-replaced{f'-{number}' if number > 1 else ''}" for number in count(1))
    aside = next(path for path in map(place.with_name, names) if not os.path.lexists(path))
    try:
        os.rename(place, aside)
        os.rename(draft, place)
    finally:
        if aside.exists() and not place.exists():
            os.rename(aside, place)
    return aside


def _remove_unless_changed(folder: Path, states: Mapping[str, _FileState]) -> None:
    """A training run may have written to a file since it was checked."""
    for path, state in states.items():
        with suppress(OSError):
            if _state(folder / path) == state:
                remove(folder, path)


def _state(path: Path) -> _FileState:
    status = path.lstat()
    return status.st_ino, status.st_size, status.st_mtime_ns
