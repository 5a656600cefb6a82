"""Find a data set's files and recognise their format, without reading them through."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from templateleak_core.errors import InputError
from templateleak_core.formats.base import Format
from templateleak_core.formats.folders import suffix
from templateleak_core.formats.images import is_image
from templateleak_core.formats.registry import FORMATS
from templateleak_core.formats.text import read_json
from templateleak_core.loading.archives import is_archive, unpack
from templateleak_core.loading.mirror import mirror
from templateleak_core.loading.passed_over import other_page_files
from templateleak_core.paths import existing_path, walk
from templateleak_core.phrases import counted, listed
from templateleak_core.progress import Progress, silent
from templateleak_core.split_names import (
    STANDARD_SPLITS,
    is_output,
    split_of_folders,
    split_of_path,
)
from templateleak_core.workspace.hub import Repository, repository_name

_ANNOTATION_SUFFIXES = (".json", ".jsonl", ".xml", ".txt", ".csv", ".xlsx", ".xls", ".ods", ".pdf")
_DESCRIPTIONS = (".yaml", ".yml")
_LOOK_AROUND = 3
"""How many folders down images are looked for, when only one file is given."""


@dataclass(frozen=True)
class Source:
    """A data set's folder, its format, and the files that hold its pages, boxes and pictures."""

    root: Path
    format: Format
    files: tuple[str, ...]
    images: tuple[str, ...]
    archives: tuple[Path, ...] = ()
    """What the folder was unpacked from."""
    warnings: tuple[str, ...] = ()
    whole: bool = True
    passed_over: tuple[str, ...] = ()
    """Files of pages that lie among these, in a format that was not chosen."""


def find_source(path: str | os.PathLike[str], progress: Progress = silent) -> Source:
    """Recognise the data set in a folder, a file, an archive or a Hugging Face repository."""
    typed = os.fspath(path)
    if not os.path.exists(typed) and (name := repository_name(typed)):
        return _in_folder(mirror(name, progress).resolve(), typed, progress)
    given = existing_path(path)
    if given.is_dir():
        return _in_folder(given.resolve(), typed, progress)
    if is_archive(given.name):
        return _in_archives([given.resolve()], typed, progress)
    if suffix(given.name) in _DESCRIPTIONS:
        return _in_folder(given.parent.resolve(), typed, progress)
    return _recognise(given.parent.resolve(), [given.name], typed, whole=False)


def _in_archives(
    archives: list[Path], typed: str, progress: Progress, nested: bool = True
) -> Source:
    """`nested` allows one further level, as in a download that holds train.zip and test.zip."""
    root = unpack(archives, progress).resolve()
    files = sorted(walk(root))
    if nested and (inner := _archives_to_unpack(root, files)):
        source = _in_archives(inner, typed, progress, nested=False)
    else:
        source = _recognise(root, files, typed, whole=True)
    return replace(source, archives=tuple(archives))


def _in_folder(root: Path, typed: str, progress: Progress) -> Source:
    files = list(walk(root))
    if repository := Repository.mirrored_in(root):
        files += filter(is_image, repository.files)
    files.sort()
    if not (archives := _archives_to_unpack(root, files)):
        return _recognise(root, files, typed, whole=True)
    source = _in_archives(archives, typed, progress)
    if loose := sum(map(is_image, files)):
        left = f"Only the archives are loaded, and not the {counted(loose, 'image')} beside them."
        return replace(source, warnings=(*source.warnings, left))
    return source


def _archives_to_unpack(root: Path, files: Sequence[str]) -> list[Path]:
    """None if the loose files are a data set themselves."""
    archives = [root / file for file in files if is_archive(file)]
    if not archives or any(split_of_folders(file) for file in files if is_image(file)):
        return []
    loose = (format.select(root, files) for format in FORMATS.values() if format.annotated)
    return [] if any(loose) else archives


def _recognise(root: Path, files: list[str], typed: str, *, whole: bool) -> Source:
    if not files:
        raise InputError(f"{typed}: the folder is empty.")
    for format in FORMATS.values():
        if not format.annotated:
            _explain_broken_json(root, files)
        if not (selected := format.select(root, files)):
            continue
        warnings = _missed_splits(files, selected) if format.annotated else _unread(files)
        if root.name.lower() == "annotations":  # COCO, VOC and FUNSD keep images one folder up.
            selected, root, whole = [f"{root.name}/{f}" for f in selected], root.parent, False
        return Source(
            root=root,
            format=format,
            files=tuple(sorted(selected, key=_split_order)),
            images=tuple(filter(is_image, files if whole else sorted(walk(root, _LOOK_AROUND)))),
            warnings=warnings,
            whole=whole,
            passed_over=other_page_files(files, selected),
        )
    known = ", ".join(format.title for format in FORMATS.values())
    hint = (
        " Save the workbook as .xlsx." if any(suffix(f) in (".xls", ".ods") for f in files) else ""
    )
    raise InputError(f"{typed}: found no data set here. TemplateLeak reads {known}.{hint}")


def _split_order(file: str) -> int:
    return (*STANDARD_SPLITS, None).index(split_of_path(file))


def _may_be_data(file: str) -> bool:
    return suffix(file) in _ANNOTATION_SUFFIXES or is_archive(file)


def _missed_splits(files: Sequence[str], selected: Sequence[str]) -> tuple[str, ...]:
    """A split that is still in its archive, or in another format, must not vanish unsaid."""
    chosen, covered = set(selected), set(map(split_of_folders, selected))
    others = [f for f in files if _may_be_data(f) and f not in chosen and not is_output(f)]
    if others:
        covered |= set(map(split_of_path, selected[:: len(selected) // 1000 + 1]))
    missed = [file for file in others if split_of_path(file) not in covered | {None}]
    if not missed or covered == {None}:
        return ()
    return (
        f"{counted(len(missed), 'file')} of a further split not read, being an archive or in "
        f"another format than the rest: {listed(missed, len(missed))}.",
    )


def _unread(files: Sequence[str]) -> tuple[str, ...]:
    others = [f for f in files if _may_be_data(f) and f != "splits.csv"]
    if not others:
        return ()
    return (
        f"Only the images are loaded. {counted(len(others), 'other file')} fit no format that "
        f"TemplateLeak reads: {listed(others, len(others))}.",
    )


def _explain_broken_json(root: Path, files: list[str]) -> None:
    """If no annotations were recognised because a JSON file is broken, fail with that cause."""
    for file in [file for file in files if suffix(file) == ".json"][:10]:
        read_json(root / file, file)
