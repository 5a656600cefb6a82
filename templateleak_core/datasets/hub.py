"""Hugging Face data sets, mirrored in the workspace: annotations at once, images when wanted."""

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

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.files import write_whole
from templateleak_core._runtime.workspace import home

VERSION = 1
_MANIFEST, _IMAGES = ".hub.json", ".images"
_MARK = re.compile(r"^(hf:(//datasets/|//)?|https://huggingface\.co/datasets/)")
_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Repository:
    name: str
    revision: str
    files: list[str]

    @staticmethod
    def newest(name: str) -> "Repository":
        with _reporting(name):
            from huggingface_hub import HfApi

            api = HfApi(_endpoint())
            revision = str(api.dataset_info(name, timeout=_TIMEOUT_SECONDS).sha or "main")
            files = api.list_repo_files(name, revision=revision, repo_type="dataset")
        return Repository(name, revision, sorted(files))

    @staticmethod
    def mirrored_in(folder: Path) -> "Repository | None":
        """Only in the workspace's own mirrors, so that no data set can send us to the network."""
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
        with _reporting(f"{self.name}/{file}"), self._request(file) as response:
            target.parent.mkdir(parents=True, exist_ok=True)
            write_whole(target, response.iter_bytes())

    def open(self, file: str) -> BinaryIO:
        """A file of which only the parts that are read are downloaded."""
        return io.BufferedReader(_RemoteFile(self, file), 1)

    def read_range(self, file: str, start: int, end: int) -> tuple[bytes, int]:
        """These bytes, and the size of the whole."""
        wanted = {"Range": f"bytes={start}-{end - 1}"}
        with _reporting(f"{self.name}/{file}"), self._request(file, **wanted) as response:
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
    """`owner/name`, unless that is, or begins with, something on this machine."""
    bare = _MARK.sub("", typed).rstrip("/")
    if not _NAME.fullmatch(bare) or ".." in bare:
        return None
    like_path = os.path.exists(bare.partition("/")[0]) or re.search(r"\.[a-z]{2,7}$", bare)
    return bare if _MARK.match(typed) or not like_path else None


def image_file(root: Path, image: str) -> Path | None:
    """A mirror's image, downloaded the first time. None for any other folder, or when offline."""
    path = root / _IMAGES / image
    if path.is_file():
        return path if path.resolve().is_relative_to(root) else None
    if repository := Repository.mirrored_in(root):
        with contextlib.suppress(InputError):
            repository.download(image, path)
            return path
    return None


class _RemoteFile(io.RawIOBase):
    def __init__(self, repository: Repository, file: str) -> None:
        self._repository, self._file, self._place = repository, file, 0
        self._size = repository.read_range(file, 0, 1)[1]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self._size)[whence]
        return self._place

    def readinto(self, buffer: Any) -> int:
        end = min(self._place + len(buffer), self._size)
        if end <= self._place:
            return 0
        data = self._repository.read_range(self._file, self._place, end)[0]
        buffer[: len(data)] = data
        self._place += len(data)
        return len(data)


def _endpoint() -> str | None:
    return os.environ.get("HF_ENDPOINT") or None


@contextlib.contextmanager
def _reporting(name: str) -> Iterator[None]:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Its errors, and its HTTP client's, share no base class.
        cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        raise InputError(f"{name}: cannot be fetched from Hugging Face ({cause}).") from error
