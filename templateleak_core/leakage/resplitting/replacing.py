"""Put a new export in the place of an earlier one. Only what the earlier one wrote is deleted."""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.files import is_litter
from templateleak_core._runtime.phrases import counted, listed, printable
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.exporting.export import EXPORT_MARK
from templateleak_core.datasets.files.folders import suffix
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.loading.fingerprint import fingerprint
from templateleak_core.datasets.loading.load import Plan, plan
from templateleak_core.leakage.resplitting.marker import contents, written_files

# MERGED: Bring the files that a user added to an earlier export into the draft that replaces it.
# MERGED: They are linked or copied, and never moved, so a draft can be deleted at any time with
# MERGED: no loss.


def keep_user_files(old: Path, draft: Path, paths: Sequence[str], progress: Progress) -> list[str]:
    """Give the draft each of these paths of `old` that can stay in its place, and return those.

    One cannot stay if the new export needs its path, or if it would change the data set. A page
    that nobody assigned to a split could otherwise bring the leak back.
    """
    folds = tuple(f"{marker.parent.name}/" for marker in sorted(draft.glob(f"*/{EXPORT_MARK}")))
    data_sets, free = folds or ("",), [path for path in paths if _is_free(draft, path)]
    kept = [p for p in free if not p.startswith(data_sets) and _bring(old / p, draft / p)]
    for prefix in data_sets:
        inside = [path.removeprefix(prefix) for path in free if path.startswith(prefix)]
        kept += (
            prefix + path
            for path in _bring_harmless(old / prefix, draft / prefix, inside, progress)
        )
    for path in kept:
        if (old / path).is_symlink():  # Until now it pointed at its target's full path.
            (draft / path).unlink()
            shutil.copy2(old / path, draft / path, follow_symlinks=False)
    for folder in {parent for path in kept for parent in PurePosixPath(path).parents[:-1]}:
        shutil.copymode(old / folder, draft / folder)
    return kept


def remove(root: Path, path: str) -> None:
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


def _bring(source: Path, target: Path) -> bool:
    """Return whether it worked. What cannot be brought is set aside instead."""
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


def _bring_harmless(old: Path, root: Path, paths: Sequence[str], progress: Progress) -> list[str]:
    """Bring the paths with which the data set in `root` still loads as the same data set."""
    if not paths:
        return []
    alone, data_folders = plan(root), {entry.name for entry in root.iterdir() if entry.is_dir()}
    # Training code may take any picture in a split's folder, even one that no annotation names.
    brought = [
        path
        for path in paths
        if not (_may_be_page(old / path) and path.partition("/")[0] in data_folders)
        and _bring(old / path, root / path)
    ]
    wanted = None
    while visible := [path for path in brought if not any(map(is_litter, path.split("/")))]:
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
        for path in (leaving := set(suspects or visible)):
            remove(root, path)
        brought = [path for path in brought if path not in leaving]
    return brought


def _may_be_page(path: Path) -> bool:
    linked_folder = path.is_symlink() and path.is_dir()
    picture = is_image(path.name) or suffix(path.name) == ".pdf"
    return (linked_folder or picture) and not is_litter(path.name)


def _read_by(loading: Plan, paths: Sequence[str]) -> list[str]:
    """Return the paths that loading would read, or would follow as links to folders."""
    files = set(loading.source.files)
    folders = {str(folder) for file in files for folder in PurePosixPath(file).parents}
    return [path for path in paths if path in files or path in folders]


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
