"""Where a detector's weights come from: a file, a preset or a Hugging Face repository."""

import hashlib
import logging
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import msgspec

from templateleak_core._runtime.files import atomic_write
from templateleak_core._runtime.install import ASSETS
from templateleak_core._runtime.messages import InputError, listed, printable
from templateleak_core.datasets.hub_models import pin
from templateleak_core.datasets.hub_requests import HubError, endpoint, explaining_errors

SUFFIXES = (".pt", ".onnx")
DEMO_MODEL = "demo-small"
_HUB_ID = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w.-]+))?(?:/(.+))?")
_IN_ADDRESS = re.compile(r"(?:blob|resolve)/([\w.-]+)/(.+)")
_LOG = logging.getLogger(__name__)


class Weights(msgspec.Struct, frozen=True):
    title: str
    path: str | None = None
    repository: str | None = None
    file: str | None = None
    """The checkpoint's path in the repository, or None to take its only one."""
    image_size: int | None = None
    revision: str | None = None
    """The commit, tag or branch that the user named, or None for main."""

    def identity(self) -> str:
        if self.path is None:
            at = f"@{self.revision}" if self.revision else ""
            return f"{self.repository}{at}/{self.file}"
        try:
            with open(self.path, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InputError(f"{self.path}: cannot be read ({error.strerror}).") from error


PRESETS = {
    DEMO_MODEL: Weights(DEMO_MODEL, str(ASSETS / "demo" / "small.pt")),
    **{
        name: Weights(name, None, f"jbarrow/{name}", f"{name}.pt", 1216)
        for name in ("FFDNet-L", "FFDNet-S")
    },
}


def find_weights(model: str) -> Weights:
    """Resolve what the user typed, offline. A mistyped path is an error, and never a download."""
    path = Path(os.path.expanduser(model))
    if os.path.isfile(path):
        return weights_in(path)
    name, at, revision = model.partition("@")
    for preset in PRESETS.values():
        if preset.title.casefold() == name.casefold() and (not at or preset.repository):
            return msgspec.structs.replace(preset, revision=revision or None)
    hub_id = re.sub(r"^(hf:(//)?|https://huggingface\.co/)", "", model)
    if found := _HUB_ID.fullmatch(hub_id):
        repository, revision, file = found.groups()
        like_path = file or model.lower().endswith(SUFFIXES) or os.path.isdir(path.parts[0])
        if hub_id != model or not like_path:
            if in_address := _IN_ADDRESS.fullmatch(file or ""):
                revision, file = in_address.groups()
            named = None if revision == "main" else revision
            return Weights(repository.split("/")[1], None, repository, file, revision=named)
    raise InputError(
        f"{model}: no such file. Give a .pt or .onnx file, a preset ({', '.join(PRESETS)}), or a "
        "Hugging Face id as owner/name or hf:owner/name/file.pt."
    )


def weights_in(path: Path) -> Weights:
    if not os.path.isfile(path):
        raise InputError(f"{path}: no such file.")
    _suffix(str(path))
    # ultralytics leaves every run's result in <run>/weights/best.pt.
    run = f"{path.absolute().parent.parent.name}/" if path.parent.name == "weights" else ""
    return Weights(printable(run + path.stem), printable(str(path.absolute())))


def fetch(weights: Weights, folder: Path, warn: Callable[[str], None] = _LOG.warning) -> str:
    """Copy the weights into the folder, unless they are there, and return the copy's name.

    A job then resumes with the weights that it began with. The plain name matters too: ultralytics
    rewrites paths with an apostrophe or "yolov5" in them, and asks GitHub for the result.
    `warn` is told if an earlier download is used because Hugging Face cannot be reached.
    """
    for suffix in SUFFIXES:
        if (folder / f"weights{suffix}").exists():
            return f"weights{suffix}"
    source = weights.path or _download(weights, folder, warn)
    name = f"weights{_suffix(source)}"
    try:
        with atomic_write(folder / name) as draft:
            shutil.copyfile(source, draft)
    except OSError as error:
        raise InputError(f"{source}: cannot be copied ({error.strerror}).") from error
    return name


def _suffix(name: str) -> str:
    suffix = PurePosixPath(name).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{name}: weights must be a .pt or an .onnx file.")
    return suffix


def _download(weights: Weights, folder: Path, warn: Callable[[str], None]) -> str:
    repository = str(weights.repository)
    try:
        revision = pin(repository, weights.revision, folder, warn)
        if not (weights.file or revision.files):
            raise InputError(f"{repository}: name its checkpoint, as in hf:{repository}/best.pt.")
        file = weights.file or _only_checkpoint(repository, revision.files)
        _suffix(file)
        with explaining_errors(f"{repository}/{file}"):
            from huggingface_hub import hf_hub_download

            return str(
                hf_hub_download(repository, file, revision=revision.commit, endpoint=endpoint())
            )
    except HubError as error:
        raise InputError(
            f"{error} You can also download the weights, and give their path."
        ) from error


def _only_checkpoint(repository: str, files: list[str]) -> str:
    found = [file for file in files if file.lower().endswith(SUFFIXES)]
    for ending in ("best.pt", *SUFFIXES):
        if len(fitting := [file for file in found if file.lower().endswith(ending)]) == 1:
            return fitting[0]
    if not found:
        raise InputError(f"{repository}: holds no .pt or .onnx file.")
    raise InputError(
        f"{repository}: holds several checkpoints ({listed(found)}). "
        f"Name one, as in hf:{repository}/{found[0]}"
    )
