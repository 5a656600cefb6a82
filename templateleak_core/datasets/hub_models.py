"""Pin a Hugging Face model to one commit, so that a job uses the same model from start to end."""

import contextlib
from collections.abc import Callable
from pathlib import Path

import msgspec

from templateleak_core._runtime.cache import key
from templateleak_core._runtime.files import write_whole
from templateleak_core._runtime.workspace import home
from templateleak_core.datasets.hub import list_repository
from templateleak_core.datasets.hub_requests import HubError

VERSION = 1
_PIN = "revision.json"


class Revision(msgspec.Struct, frozen=True):
    commit: str
    files: list[str]
    """The commit's files. It is empty if only huggingface_hub's cache knew of the commit."""
    version: int = VERSION


def pin(
    repository: str, revision: str | None, folder: Path, warn: Callable[[str], None]
) -> Revision:
    """Return the commit that a job's folder records. The first call asks the hub, and records it.

    `revision` is a commit, a tag or a branch, and None is main. If the hub does not say which
    commit that is, the last one seen is used, and `warn` is told.
    """
    if pinned := _read(folder / _PIN):
        return pinned
    revision = revision or "main"
    last_seen = home() / "hub" / ".models" / f"{key(repository, revision)}.json"
    try:
        pinned = Revision(*list_repository("models", repository, revision))
        _write(last_seen, pinned)
    except HubError as error:
        if not (pinned := _read(last_seen) or _in_hub_cache(repository, revision)):
            raise
        warn(
            f"{repository}: commit {pinned.commit} is used, which was seen earlier and may be out "
            f"of date. Hugging Face could not be asked for a newer one: {error.cause}."
        )
    _write(folder / _PIN, pinned)
    return pinned


def _in_hub_cache(repository: str, revision: str) -> Revision | None:
    """Find a model that was downloaded by other means, as for a machine with no network."""
    from huggingface_hub import resolve_revision
    from huggingface_hub.errors import HFValidationError, RevisionResolutionError

    with contextlib.suppress(RevisionResolutionError, HFValidationError):
        found = resolve_revision(repository, revision=revision, local_files_only=True)
        return Revision(found.resolved, [])
    return None


def _read(path: Path) -> Revision | None:
    with contextlib.suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=Revision)
    return None


def _write(path: Path, revision: Revision) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, [msgspec.json.encode(revision)])
