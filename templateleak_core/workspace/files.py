"""Files that are replaced whole or left as they were."""

import os
import threading
from collections.abc import Iterable
from pathlib import Path

from templateleak_core.errors import InputError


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
