"""Find a data set's files, here or on Hugging Face, and recognise the formats that they are in."""

import os
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from templateleak_core._runtime.files import existing_path, is_hidden_or_junk, walk
from templateleak_core._runtime.messages import InputError, Progress, silent
from templateleak_core.datasets.files.archives import is_archive, unpack
from templateleak_core.datasets.files.folders import peek, stem, suffix, with_suffix
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.files.text import read_json
from templateleak_core.datasets.formats import ocr_output
from templateleak_core.datasets.formats.base import Format
from templateleak_core.datasets.formats.registry import FORMATS
from templateleak_core.datasets.hub import Repository, repository_name
from templateleak_core.datasets.loading.mirror import mirror
from templateleak_core.datasets.split_names import (
    is_model_output,
    split_of_folders,
    split_of_path,
    split_order,
)

_YAML_SUFFIXES = (".yaml", ".yml")
_IMAGE_SEARCH_DEPTH = 3
"""How many folders down images are looked for, when only one file is given."""
_SHORT_LOOK, _LONG_LOOK = 4096, 1 << 18
"""How many bytes are searched for a format's signature: first few, and failing that many."""


class Selection(NamedTuple):
    format: Format
    files: tuple[str, ...]


@dataclass(frozen=True)
class DatasetSource:
    """A data set's folder, and what each of its files appears to be."""

    root: Path
    listing: tuple[str, ...]
    """Every file of the data set, but only the one that was given if it is not `whole`."""
    annotations: tuple[Selection, ...]
    pdfs: tuple[str, ...]
    """The PDFs that no format of annotations has selected."""
    ocr_files: tuple[str, ...]
    images: tuple[str, ...]
    """The pictures that pages may have, which can lie beyond the `listing`."""
    whole: bool = True
    """Whether everything in `root` belongs to the data set."""
    archives: tuple[Path, ...] = ()
    """The archives that `root` was unpacked from, if any."""
    beside_archives: tuple[str, ...] = ()
    """The other files in the folder of those archives."""
    warnings: tuple[str, ...] = ()
    """What the user should know about where the files came from."""

    @property
    def files(self) -> tuple[str, ...]:
        """The files that may be read, other than pictures that are only pictures."""
        selected = (file for selection in self.annotations for file in selection.files)
        return (*selected, *self.pdfs, *self.ocr_files)


def find_source(path: str | os.PathLike[str], progress: Progress = silent) -> DatasetSource:
    """Recognise the data set in a folder, a file, an archive or a Hugging Face repository."""
    as_typed = os.fspath(path)
    if not os.path.exists(as_typed) and (name := repository_name(as_typed)):
        folder, warnings = mirror(name, progress)
        return replace(_in_folder(folder.resolve(), as_typed, progress), warnings=warnings)
    given = existing_path(path)
    if given.is_dir():
        return _in_folder(given.resolve(), as_typed, progress)
    if is_archive(given.name):
        return _in_archives([given.resolve()], as_typed, progress)
    if suffix(given.name) in _YAML_SUFFIXES:
        return _in_folder(given.parent.resolve(), as_typed, progress)
    return _recognise(given.parent.resolve(), [given.name], as_typed, whole=False)


def _in_archives(
    archives: list[Path], as_typed: str, progress: Progress, nested: bool = True
) -> DatasetSource:
    """Unpack and recognise archives. `nested` allows one further level, as in a zip of zips."""
    root = unpack(archives, progress).resolve()
    files = sorted(walk(root))
    if nested and (inner := _archives_to_unpack(root, files)):
        source = _in_archives(inner, as_typed, progress, nested=False)
        source = replace(source, beside_archives=_not_archives(files))
    else:
        source = _recognise(root, files, as_typed, whole=True)
    return replace(source, archives=tuple(archives))


def _in_folder(root: Path, as_typed: str, progress: Progress) -> DatasetSource:
    files = list(walk(root))
    if repository := Repository.mirrored_in(root):
        remote = (f for f in repository.files if not any(map(is_hidden_or_junk, f.split("/"))))
        files = list({*files, *(file for file in remote if not is_archive(file))})
    files.sort()
    if not (archives := _archives_to_unpack(root, files)):
        return _recognise(root, files, as_typed, whole=True)
    source = _in_archives(archives, as_typed, progress)
    return replace(source, beside_archives=(*source.beside_archives, *_not_archives(files)))


def _not_archives(files: Sequence[str]) -> tuple[str, ...]:
    return tuple(file for file in files if not is_archive(file))


def _archives_to_unpack(root: Path, files: Sequence[str]) -> list[Path]:
    """Return the archives among the files, or none if the other files are a data set already."""
    if not (archives := list(filter(is_archive, files))):
        return []
    pdfs = with_suffix(files, ".pdf")
    if any(map(split_of_folders, (*filter(is_image, files), *pdfs))):
        return []
    if (pdfs and not any(map(split_of_path, archives))) or _select(root, files)[0]:
        return []
    return [root / file for file in archives]


def _recognise(root: Path, files: list[str], as_typed: str, *, whole: bool) -> DatasetSource:
    if not files:
        raise InputError(f"{as_typed}: the folder is empty.")
    if root.name.lower() == "annotations":  # COCO, VOC and FUNSD keep images one folder up.
        files, root, whole = [f"{root.name}/{file}" for file in files], root.parent, False
    annotations, others = _select(root, files)
    ocr_files = [file for file, owner in others.items() if owner is ocr_output.FORMAT]
    pdfs = sorted(with_suffix(others, ".pdf"), key=split_order)
    if not (annotations or pdfs or ocr_files):
        # If a broken JSON file is why no annotations were recognised, this raises its error.
        for file in with_suffix(others, ".json")[:10]:
            read_json(root / file, file)
        if not any(map(is_image, files)):
            known = ", ".join(format.title for format in FORMATS.values())
            hint = " Save the workbook as .xlsx." if with_suffix(files, ".xls", ".ods") else ""
            raise InputError(
                f"{as_typed}: found no data set here. TemplateLeak reads {known}.{hint}"
            )
    images = filter(is_image, files if whole else sorted(walk(root, _IMAGE_SEARCH_DEPTH)))
    return DatasetSource(
        root, tuple(files), tuple(annotations), tuple(pdfs), tuple(ocr_files), tuple(images), whole
    )


def _select(root: Path, files: Sequence[str]) -> tuple[list[Selection], dict[str, Format | None]]:
    """Let each format of annotations take its files, in turn.

    Also returns the other files, pictures aside, each with the format whose signature it has.
    """
    pictures = list(filter(is_image, files))
    free: dict[str, Format | None] = dict.fromkeys(file for file in files if not is_image(file))
    signed = [format for format in FORMATS.values() if format.signature]
    suffixes = {suffix for f in signed if f.signature for suffix in f.signature.suffixes}
    free |= {file: _signed_by(root, file, signed) for file in with_suffix(free, *suffixes)}
    selections: list[Selection] = []
    outputs = _model_outputs(free, files)
    for format in FORMATS.values():
        if format.select is None:
            continue
        if format.is_last_resort and (
            selections or pictures or with_suffix(free, ".pdf") or any(free.values())
        ):
            continue
        offered = [file for file, owner in free.items() if owner is None or owner is format]
        if selections:  # Predictions are often in a second format.
            offered = [file for file in offered if file not in outputs]
        if format.selects_pictures:
            offered = sorted(offered + pictures)
        if selected := format.select(root, offered):
            selections.append(Selection(format, tuple(sorted(selected, key=split_order))))
            for file in selected:
                free.pop(file, None)
    return selections, free


def _model_outputs(free: Mapping[str, Format | None], files: Sequence[str]) -> set[str]:
    """Return the files that are named as a model's output. A page may be `lab_result`."""
    if not (named := list(filter(is_model_output, free))):
        return set()
    pages = {posixpath.splitext(f)[0] for f in files if is_image(f) or suffix(f) == ".pdf"}
    stems = set(map(posixpath.basename, pages))
    return {
        file
        for file in named
        if posixpath.splitext(file)[0] not in pages
        if is_model_output(posixpath.dirname(file)) or not (free[file] or stem(file) in stems)
    }


def _signed_by(root: Path, file: str, formats: Sequence[Format]) -> Format | None:
    if ocr_output.is_named_as_ocr(file):
        return ocr_output.FORMAT
    for size in (_SHORT_LOOK, _LONG_LOOK):
        text = peek(root / file, size)
        for format in formats:
            assert format.signature is not None
            if file.lower().endswith(format.signature.suffixes) and format.signature.fits(text):
                return format
        if len(text) < _SHORT_LOOK // 4:  # That was all of it, even in UTF-32.
            break
    return None
