"""Create an export's folder, whole or not at all, and if asked in the place of an earlier export.

Only what the earlier export wrote is deleted. Files that the user added are linked or copied into
the draft, and never moved, so that a draft can be deleted at any time with no loss.
"""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from glob import escape
from itertools import count
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout

from templateleak_core._runtime.files import draft_beside, draft_prefix, is_hidden_or_junk
from templateleak_core._runtime.messages import InputError, Progress, counted, listed, printable
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.exporting.export import EXPORT_MARK
from templateleak_core.datasets.files.folders import suffix
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.loading.fingerprint import fingerprint
from templateleak_core.datasets.loading.load import plan
from templateleak_core.leakage.resplitting.marker import (
    all_paths,
    record_files,
    write_marker,
    written_files,
)

_LOCK = ".lock"
_FileState = tuple[int, int, int]
"""A file's inode, size and time of last change."""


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
        remove_abandoned_drafts(place)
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


def remove_abandoned_drafts(place: Path) -> None:
    """Delete the drafts of killed processes, except any that holds a replaced export."""
    for holder in place.parent.glob(f"{escape(draft_prefix(place))}*"):
        if (holder / "new").exists() and not (holder / "old").exists():
            with suppress(Timeout, OSError), FileLock(holder / _LOCK, timeout=0):
                shutil.rmtree(holder)


def replace_export(place: Path, draft: Path, progress: Progress) -> list[str]:
    """Move the draft to `place`, and return a warning if anything there had to be set aside."""
    states = {path: _state(place / path) for path in all_paths(place)}
    written = written_files(place, list(states), progress)
    if written is None:
        aside = _swap(place, draft)
        return [
            printable(
                "The earlier export has no list of its files, so they could not be told from "
                f"yours. It was moved whole to {aside}. Take what you need, and delete the rest."
            )
        ]
    kept = _keep_user_files(
        place, draft, [path for path in states if path not in written], progress
    )
    unchanged = [path for path, same in written.items() if same]
    aside = _swap(place, draft)
    _remove_unless_changed(aside, {path: states[path] for path in (*unchanged, *kept)})
    if not (left := list(all_paths(aside))):
        aside.rmdir()
        return []
    return [
        printable(
            f"Moved to {aside}: {counted(len(left), 'file')} that you added or edited in the "
            "earlier export, which the new one would have overwritten or read as data: "
            f"{listed(left)}."
        )
    ]


def _keep_user_files(old: Path, draft: Path, paths: Sequence[str], progress: Progress) -> list[str]:
    """Copy the user's files from `old` into the draft, and return the paths that could be kept.

    A file cannot stay if the new export needs its path, or if it would change the data set. A page
    that nobody assigned to a split could otherwise bring the leak back.
    """
    folds = tuple(f"{marker.parent.name}/" for marker in sorted(draft.glob(f"*/{EXPORT_MARK}")))
    data_sets, free = folds or ("",), [path for path in paths if _is_free(draft, path)]
    kept = [p for p in free if not p.startswith(data_sets) and _copy(old / p, draft / p)]
    for prefix in data_sets:
        inside = [path.removeprefix(prefix) for path in free if path.startswith(prefix)]
        harmless = _copy_harmless(old / prefix, draft / prefix, inside, progress)
        kept += (prefix + path for path in harmless)
    for path in kept:
        if (old / path).is_symlink():  # Until now it pointed at its target's full path.
            (draft / path).unlink()
            shutil.copy2(old / path, draft / path, follow_symlinks=False)
    for folder in {parent for path in kept for parent in PurePosixPath(path).parents[:-1]}:
        shutil.copymode(old / folder, draft / folder)
    return kept


def _remove(root: Path, path: str) -> None:
    """Remove a file, a link or an empty folder, and then the folders that this leaves empty."""
    target = root / path
    if target.is_dir() and not target.is_symlink():
        target.rmdir()
    else:
        target.unlink()
    with suppress(OSError):
        for folder in PurePosixPath(path).parents[:-1]:
            (root / folder).rmdir()


def _is_free(draft: Path, path: str) -> bool:
    folders = PurePosixPath(path).parents[:-1]
    return not (draft / path).exists() and not any((draft / f).is_file() for f in folders)


def _copy(source: Path, target: Path) -> bool:
    """Link or copy one path, and return whether that worked. If not, it is set aside later."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink():  # A relative link would lead elsewhere from inside the draft.
            target.symlink_to(os.path.realpath(source), source.is_dir())
        elif source.is_dir():
            target.mkdir()
        else:
            try:
                os.link(source, target)
            except OSError:  # Some file systems have no hard links.
                shutil.copy2(source, target)
    except OSError:
        with suppress(OSError):
            target.unlink()
        return False
    return True


def _copy_harmless(old: Path, root: Path, paths: Sequence[str], progress: Progress) -> list[str]:
    """Copy into `root` the paths that leave its data set unchanged when loaded, and return them."""
    if not paths:
        return []
    alone, data_folders = plan(root), {entry.name for entry in root.iterdir() if entry.is_dir()}
    # Training code may take any picture in a split's folder, even one that no annotation names.
    copied = [
        path
        for path in paths
        if not (_may_be_page(old / path) and path.partition("/")[0] in data_folders)
        and _copy(old / path, root / path)
    ]
    wanted = None
    while visible := [path for path in copied if not any(map(is_hidden_or_junk, path.split("/")))]:
        # A broken JSON file can stop a folder from being recognised at all.
        suspects = [path for path in visible if suffix(path) == ".json"]
        with suppress(InputError):
            together = plan(root)
            files, images = together.source.files, together.images
            if (together.source.root, files, images) == (root, alone.source.files, alone.images):
                break
            suspects = _among(files, visible) or _among(images, visible) or suspects
            wanted = wanted or fingerprint(alone.load(False, progress))
            if fingerprint(together.load(False, progress)) == wanted:
                break
        for path in (rejected := set(suspects or visible)):
            _remove(root, path)
        copied = [path for path in copied if path not in rejected]
    return copied


def _may_be_page(path: Path) -> bool:
    linked_folder = path.is_symlink() and path.is_dir()
    picture = is_image(path.name) or suffix(path.name) == ".pdf"
    return (linked_folder or picture) and not is_hidden_or_junk(path.name)


def _among(read: Sequence[str], paths: Sequence[str]) -> list[str]:
    """Return the paths that are among the files `read`, or are links to folders that hold them."""
    files = set(read)
    folders = {str(folder) for file in files for folder in PurePosixPath(file).parents}
    return [path for path in paths if path in files or path in folders]


def _swap(place: Path, draft: Path) -> Path:
    """Swap in the draft. Return the old export's new path, visible in case the process dies."""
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
    """Remove these files, except any that something such as training has written to meanwhile."""
    for path, state in states.items():
        with suppress(OSError):
            if _state(folder / path) == state:
                _remove(folder, path)


def _state(path: Path) -> _FileState:
    status = path.lstat()
    return status.st_ino, status.st_size, status.st_mtime_ns
