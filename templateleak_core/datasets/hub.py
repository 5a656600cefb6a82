"""A Hugging Face data set: its list of files, and reading them whole or by ranges of bytes."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock

from templateleak_core._runtime.files import write_whole
from templateleak_core._runtime.messages import InputError
from templateleak_core._runtime.workspace import home
from templateleak_core.datasets.hub_requests import HubError, endpoint, explaining_errors, get

VERSION = 2
"""Raising it makes each mirror fetch the files that it lacks."""
MANIFEST, _IMAGES = ".hub.json", ".images"
_HUB_PREFIX = re.compile(r"^(hf:(//datasets/|//)?|https://huggingface\.co/datasets/)")
_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_BYTES_PER_REQUEST = 16 << 20
_EXPIRED, _PAST_THE_END = range(400, 411), 416
_REDIRECTS: dict[str, str] = {}
"""Where the hub sent us for each file. Requests to there do not count towards its rate limit."""


@dataclass(frozen=True)
class Repository:
    """One revision of a data set on the Hugging Face hub."""

    name: str
    revision: str
    files: list[str]

    @staticmethod
    def newest(name: str) -> "Repository":
        return Repository(name, *list_repository("datasets", name, "main"))

    @staticmethod
    def mirrored_in(folder: Path) -> "Repository | None":
        """Return the repository that this folder mirrors, or None.

        Only folders in the workspace count, so a planted manifest cannot cause a download.
        """
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            if folder.is_relative_to((home() / "hub").resolve()):
                return _read_manifest(path := folder / MANIFEST, path.stat().st_mtime_ns)
        return None

    @property
    def version_name(self) -> str:
        """The name of this revision's folder. Jobs are tied to that path: never change it."""
        return hashlib.sha256(f"1 {self.revision}".encode()).hexdigest()[:12]

    @staticmethod
    def is_complete(folder: Path) -> bool:
        """Whether a mirror was finished, and with every kind of file that this version reads."""
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            return bool(json.loads((folder / MANIFEST).read_bytes())["version"] >= VERSION)
        return False

    def write_manifest(self, folder: Path) -> None:
        content = {"version": VERSION, "repository": asdict(self)}
        write_whole(folder / MANIFEST, [json.dumps(content).encode()])

    def download(self, file: str, target: Path, start: int = 0, end: int | None = None) -> None:
        """Save a file, or its bytes `start:end`. This goes on from where an earlier try stopped."""
        with writing_once(target) as partial:
            if partial:
                with partial.open("ab") as saved:
                    position = start + saved.tell()
                    while end is None or position < end:
                        stop = position + _BYTES_PER_REQUEST
                        data, size = self.read_range(file, position, min(stop, end or stop))
                        saved.write(data)
                        position, end = position + len(data), min(size, end or size)

    def read_range(self, file: str, start: int, end: int) -> tuple[bytes, int]:
        """Return the bytes `start:end` of a file, and the size of the whole file."""
        url = f"{endpoint()}/datasets/{self.name}/resolve/{self.revision}/{quote(file)}"
        name = f"{self.name}/{file}"
        wanted = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        try:
            response = _get_redirected(url, name, wanted)
        except HubError as error:
            if error.status == _PAST_THE_END:
                return b"", start
            raise
        with explaining_errors(name):
            data, size = response.content[start:end], len(response.content)
            if response.status_code == 206:
                data, size = response.content, int(response.headers["Content-Range"].split("/")[1])
            if len(data) != max(0, min(end, size) - start):
                raise ValueError("the server sent other bytes than were asked for")
        if response.history and len(data) < size:
            _REDIRECTS[url] = str(response.url)
        return data, size


def list_repository(kind: str, name: str, revision: str) -> tuple[str, list[str]]:
    """Return the commit that a revision names, and its files. `kind` is datasets or models.

    huggingface_hub's own listing never times out, and its `repo_info` does not back off.
    """
    api, files = f"{endpoint()}/api/{kind}/{name}", []
    with explaining_errors(name):
        asked = f"{api}/revision/{quote(revision, safe='')}?expand=sha"
        commit = str(get(asked, name, first=True).json()["sha"])
        url = f"{api}/tree/{commit}?recursive=true"
        while url:
            response = get(url, name)
            files += [entry["path"] for entry in response.json() if entry["type"] == "file"]
            url = response.links.get("next", {}).get("url")
    return commit, sorted(files)


def repository_name(typed: str) -> str | None:
    """Return the `owner/name` that the user typed, or None if the text looks like a local path."""
    bare = _HUB_PREFIX.sub("", typed).rstrip("/")
    if not _NAME.fullmatch(bare) or ".." in bare:
        return None
    like_path = os.path.exists(bare.partition("/")[0]) or re.search(r"\.[a-z]{2,7}$", bare)
    return bare if _HUB_PREFIX.match(typed) or not like_path else None


def image_file(root: Path, image: str) -> Path | None:
    """Return a mirror's image, downloading it on first use. None if offline or not a mirror."""
    path = root / _IMAGES / image
    if path.is_file():
        return path if path.resolve().is_relative_to(root) else None
    if repository := Repository.mirrored_in(root):
        with contextlib.suppress(InputError):
            repository.download(image, path)
            return path
    return None


@contextlib.contextmanager
def writing_once(target: Path) -> Iterator[Path | None]:
    """Yield a hidden file that becomes the target on success, or None if the target exists.

    One thread or process writes at a time. After a failure the next finds the file as it was left.
    """
    if target.is_file():
        yield None
        return
    hidden = "." + hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
    partial, lock = target.with_name(f"{hidden}.partial"), target.with_name(f"{hidden}.lock")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock):
            if target.is_file():
                yield None
            else:
                yield partial
                partial.replace(target)
    except OSError as error:
        raise InputError(f"{target}: cannot be written ({error.strerror}).") from error
    with contextlib.suppress(OSError):
        lock.unlink()  # Whoever still waits for it will find the target, and write nothing.


@lru_cache(8)
def _read_manifest(path: Path, modified: int) -> Repository:
    """A manifest lists every file, and is asked for once for each picture, so it is kept."""
    return Repository(**json.loads(path.read_bytes())["repository"])


def _get_redirected(url: str, name: str, headers: dict[str, str]) -> Any:
    """Ask where the hub last redirected this address to, or else the hub."""
    if signed := _REDIRECTS.get(url):
        try:
            return get(signed, name, headers)
        except HubError as error:
            if error.status not in _EXPIRED:
                raise
            _REDIRECTS.pop(url, None)
    return get(url, name, headers)
