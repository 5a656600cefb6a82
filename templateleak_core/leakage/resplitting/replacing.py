"""Put a new export in the place of an earlier one. Only what the earlier one wrote is deleted.

Files that the user added are linked or copied into the draft, and never moved, so that a draft can
be deleted at any time with no loss.
"""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.files import is_hidden_or_junk
from templateleak_core._runtime.phrases import counted, listed, printable
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.exporting.export import EXPORT_MARK
from templateleak_core.datasets.files.folders import suffix
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.loading.fingerprint import fingerprint
from templateleak_core.datasets.loading.load import Plan, plan
from templateleak_core.leakage.resplitting.marker import all_paths, written_files

_FileState = tuple[int, int, int]
"""A file's inode, size and time of last change."""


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
            f"{listed(left, len(left))}."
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
            if (together.source.root, together.source.files) == (root, alone.source.files):
                break
            suspects = _read_by(together, visible) or suspects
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


def _read_by(loading: Plan, paths: Sequence[str]) -> list[str]:
    """Return the paths that loading would read, or would follow as links to folders."""
    files = set(loading.source.files)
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
