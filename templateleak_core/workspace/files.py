"""Files that are replaced whole or left as they were."""

import os
import threading
from collections.abc import Iterable
from pathlib import Path

from templateleak_core.errors import InputError

_PAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp", ".pdf")


def check_output(path: Path, option: str, inputs: Iterable[Path]) -> None:
    """Fail before the work, not after it."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; {option} needs a file name.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: its folder does not exist.")
    if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
        raise InputError(f"{path}: is one of the data set's own files, and is left as it is.")
    if path.exists() and path.suffix.lower() in _PAGE_SUFFIXES:
        raise InputError(f"{path}: is a picture or a PDF, and is left as it is.")


def write_whole(path: Path, pieces: Iterable[bytes]) -> None:
    try:
        if path.exists() and not path.is_file():  # A pipe or a device.
            with path.open("wb") as file:
                file.writelines(pieces)
            return
        target = path.resolve()
        draft = target.with_name(f".{target.name}.{os.getpid()}-{threading.get_ident()}.part")
        try:
            with draft.open("wb") as file:
                file.writelines(pieces)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}).") from error
