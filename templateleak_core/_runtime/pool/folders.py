"""Check that a worker sees the same folders as the process that sends it work."""

import os
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from templateleak_core._runtime.files import walk
from templateleak_core._runtime.messages import InputError
from templateleak_core._runtime.workspace import home

_SAMPLE_FILES, _SAMPLE_DEPTH = 20, 8


@dataclass(frozen=True)
class SharedFolders:
    """The folders that a piece of work reads, as the sender sees them."""

    folders: tuple[Path, ...]
    samples: dict[Path, list[str]] = field(default_factory=dict)
    """A few of each folder's files. A mount point exists even when nothing is mounted on it."""
    workspace: Path | None = None
    """The sender's workspace, if it holds a folder, as it does a Hugging Face data set's."""

    @staticmethod
    def for_cluster(folders: tuple[Path, ...]) -> "SharedFolders":
        samples = {f: list(islice(walk(f, _SAMPLE_DEPTH), _SAMPLE_FILES)) for f in set(folders)}
        workspace = home().resolve()
        in_workspace = any(folder.is_relative_to(workspace) for folder in folders)
        return SharedFolders(folders, samples, workspace if in_workspace else None)

    def enter(self) -> None:
        """In a worker's child process, check the folders, and take the sender's workspace."""
        for folder in self.folders:
            if not folder.exists():
                raise InputError(f"{folder}: a worker cannot see it. It needs the same path.")
            files = self.samples.get(folder)
            if files and not any(os.path.lexists(folder / file) for file in files):
                raise InputError(
                    f"{folder}: a worker sees the folder, but not its files, such as {files[0]}. "
                    "Is it mounted on every machine?"
                )
        if self.workspace:
            os.environ["TEMPLATELEAK_HOME"] = str(self.workspace)
