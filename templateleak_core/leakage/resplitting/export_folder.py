"""Create an export's folder, whole or not at all. Nothing is replaced unless the user asks."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from glob import escape
from pathlib import Path

from filelock import FileLock, Timeout

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.files import draft_beside, draft_prefix
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.exporting.export import EXPORT_MARK
from templateleak_core.leakage.resplitting.marker import record_files, write_marker
from templateleak_core.leakage.resplitting.replacing import replace_export

_LOCK = ".lock"


def check_folder(out: Path, dataset: Dataset | None, overwrite: bool) -> None:
    """Raise `InputError` unless an export may go to `out`. Call it early too, to fail fast."""
    try:
        place = out.resolve()
        if dataset:
            origin = dataset.origin
            inputs = [Path(path) for path in (origin.path, origin.splits, origin.images) if path]
            folders = (dataset.root if origin.whole else None, origin.images)
            if any(place.is_relative_to(folder) for folder in folders if folder):
                raise InputError(f"{out}: lies in the data set, which is never changed.")
            if any(path.is_relative_to(place) for path in (dataset.root, *inputs)):
                raise InputError(f"{out}: holds the data set, which is never changed.")
        if place.exists() and not place.is_dir():
            raise InputError(f"{out}: is a file; the export needs a folder.")
        if not place.exists() or not any(place.iterdir()):
            return
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"{out}: cannot be used ({error}).") from error
    if not overwrite:
        raise InputError(f"{out}: is not empty. Choose another folder, or ask to overwrite it.")
    if not (place / EXPORT_MARK).is_file():
        raise InputError(f"{out}: is not an earlier export, so it is left as it is.")


@dataclass
class Draft:
    folder: Path
    warnings: list[str] = field(default_factory=list)
    """Sentences on where an earlier export's files went, added once the draft is in place."""


@contextmanager
def new_draft(out: Path, dataset: Dataset, overwrite: bool, progress: Progress) -> Iterator[Draft]:
    """Yield a hidden folder beside `out`, and move it to `out` if nothing is raised."""
    check_folder(out, dataset, overwrite)
    place = out.resolve()
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(place.parent, draft_prefix(place))
        with draft_beside(place) as holder, FileLock(holder / _LOCK):
            draft = Draft(holder / "new" / place.name)
            draft.folder.mkdir(parents=True)
            write_marker(draft.folder)
            yield draft
            record_files(draft.folder, progress)
            check_folder(out, dataset, overwrite)
            if (place / EXPORT_MARK).is_file():
                draft.warnings += replace_export(place, draft.folder, progress)
            else:
                if place.exists():
                    place.rmdir()
                os.rename(draft.folder, place)
    except OSError as error:
        raise InputError(f"{out}: cannot be written ({error}).") from error


def _remove_abandoned(parent: Path, prefix: str) -> None:
    """Delete the drafts of killed processes, except any that holds a replaced export."""
    for holder in parent.glob(f"{escape(prefix)}*"):
        if (holder / "new").exists() and not (holder / "old").exists():
            with suppress(Timeout, OSError), FileLock(holder / _LOCK, timeout=0):
                shutil.rmtree(holder)
