"""Mirror a Hugging Face data set in the workspace: annotations at once, images on demand."""

import contextlib
import hashlib
import io
import json
import os
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO

from templateleak_core._runtime.files import write_whole
from templateleak_core._runtime.messages import InputError
from templateleak_core._runtime.workspace import home

VERSION = 2
_MANIFEST, _IMAGES = ".hub.json", ".images"
_HUB_PREFIX = re.compile(r"^(hf:(//datasets/|//)?|https://huggingface\.co/datasets/)")
_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Repository:
    """One revision of a data set on the Hugging Face hub."""

    name: str
    revision: str
    files: list[str]

    @staticmethod
    def newest(name: str) -> "Repository":
        with _as_input_error(name):
            from huggingface_hub import HfApi

            api = HfApi(_endpoint())
            revision = str(api.dataset_info(name, timeout=_TIMEOUT_SECONDS).sha or "main")
            files = api.list_repo_files(name, revision=revision, repo_type="dataset")
        return Repository(name, revision, sorted(files))

    @staticmethod
    def mirrored_in(folder: Path) -> "Repository | None":
        """Return the repository that this folder mirrors, or None.

        Only folders in the workspace count, so a planted manifest cannot cause a download.
        """
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            if folder.is_relative_to((home() / "hub").resolve()):
                return Repository(**json.loads((folder / _MANIFEST).read_bytes())["repository"])
        return None

    @property
    def version_name(self) -> str:
        return hashlib.sha256(f"{VERSION} {self.revision}".encode()).hexdigest()[:12]

    def write_manifest(self, folder: Path) -> None:
        content = {"version": VERSION, "repository": asdict(self)}
        write_whole(folder / _MANIFEST, [json.dumps(content).encode()])

    def download(self, file: str, target: Path) -> None:
        with _as_input_error(f"{self.name}/{file}"), self._request(file) as response:
            target.parent.mkdir(parents=True, exist_ok=True)
            write_whole(target, response.iter_bytes())

    def open(self, file: str) -> BinaryIO:
        """Open a remote file. Only the byte ranges that are read are downloaded."""
        return io.BufferedReader(_RemoteFile(self, file), 1)

    def read_range(self, file: str, start: int, end: int) -> tuple[bytes, int]:
        """Return the bytes `start:end` of a file, and the size of the whole file."""
        wanted = {"Range": f"bytes={start}-{end - 1}"}
        with _as_input_error(f"{self.name}/{file}"), self._request(file, **wanted) as response:
            data = response.read()
            if response.status_code == 206:
                return data, int(response.headers["Content-Range"].rpartition("/")[2])
            return data[start:end], len(data)

    @contextlib.contextmanager
    def _request(self, file: str, **headers: str) -> Iterator[Any]:
        from huggingface_hub import get_session, hf_hub_url
        from huggingface_hub.utils import build_hf_headers

        url = hf_hub_url(
            self.name, file, repo_type="dataset", revision=self.revision, endpoint=_endpoint()
        )
        with get_session().stream(
            "GET", url, headers=build_hf_headers() | headers, timeout=_TIMEOUT_SECONDS
        ) as response:
            response.raise_for_status()
            yield response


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


class _RemoteFile(io.RawIOBase):
    """A seekable file on the hub, read with HTTP range requests."""

    def __init__(self, repository: Repository, file: str) -> None:
        self._repository, self._file, self._position = repository, file, 0
        self._size = repository.read_range(file, 0, 1)[1]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + len(buffer), self._size)
        if end <= self._position:
            return 0
        data = self._repository.read_range(self._file, self._position, end)[0]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _endpoint() -> str | None:
    return os.environ.get("HF_ENDPOINT") or None


@contextlib.contextmanager
def _as_input_error(name: str) -> Iterator[None]:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The hub's errors and its HTTP client's share no base class.
        cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        raise InputError(f"{name}: cannot be fetched from Hugging Face ({cause}).") from error
