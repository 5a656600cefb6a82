"""Folders that appear whole or not at all."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from templateleak_core.errors import InputError


def build_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Unless the folder exists, fill a draft and rename it. Of two builders, the first one wins."""
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=folder.parent))
        try:
            fill(draft)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        if not folder.is_dir():
            raise InputError(f"{folder}: cannot be written ({error.strerror}).") from error
    return folder


def inside(name: str, owner: str) -> PurePosixPath:
    """A path from an upload, an archive or a repository, which must stay inside its folder."""
    path = PurePosixPath(name.replace("\\", "/"))
    if not path.parts or path.is_absolute() or ".." in path.parts or ":" in path.parts[0][:2]:
        raise InputError(f"{owner}: the name {name} leads outside its folder.")
    return path
