"""Find a data set's files and recognise their format, without reading them through."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from templateleak_core._runtime.compiled import map_threads
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.files import build_once, existing_path, inside, walk
from templateleak_core._runtime.phrases import counted, listed
from templateleak_core._runtime.progress import Progress, silent
from templateleak_core._runtime.workspace import home
from templateleak_core.datasets.files.archives import is_archive, unpack
from templateleak_core.datasets.files.folders import suffix
from templateleak_core.datasets.files.images import has_several_pages, is_image, is_tiff
from templateleak_core.datasets.files.text import read_json
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Format
from templateleak_core.datasets.formats.parquet_images import image_column
from templateleak_core.datasets.formats.registry import FORMATS
from templateleak_core.datasets.hub import Repository, repository_name
from templateleak_core.datasets.split_names import (
    STANDARD_SPLITS,
    is_output,
    split_of_folders,
    split_of_path,
)

# MERGED: Pages among PDFs or pictures that are not loaded. They must not pass for clean.
# MERGED: Bring a Hugging Face data set into the workspace, all but its images.

_PHONE_PHOTOS = (".heic", ".heif")


def other_page_files(files: Sequence[str], selected: Sequence[str]) -> tuple[str, ...]:
    """The PDFs and pictures that lie in a split's folder but were not selected.

    One with the name of a selected file is taken for another form of that file.
    """
    if not all(suffix(file) == ".pdf" or is_image(file) for file in selected):
        return ()
    stems = {Path(file).stem for file in selected}
    return tuple(
        file
        for file in sorted(set(files) - set(selected))
        if (is_image(file) or suffix(file) in (".pdf", *_PHONE_PHOTOS))
        and (split_of_folders(file) or suffix(file) in _PHONE_PHOTOS)
        and Path(file).stem not in stems
    )


def count_passed_over(
    root: Path, selected: Sequence[str], others: Sequence[str], findings: Findings
) -> None:
    """Count these files as rejected, and with them each TIFF that has further pages."""
    tiffs = [f for f in selected if is_tiff(f) and has_several_pages(root / f)]
    photos = [file for file in others if suffix(file) in _PHONE_PHOTOS]
    for files, cause in (
        (tiffs, "read only in part, since only a TIFF's first page is loaded. Save each as a PDF"),
        (photos, "not read, being in HEIC. Save each as a JPEG"),
        (
            [file for file in others if suffix(file) not in _PHONE_PHOTOS],
            "not read, since a data set is either PDFs or pictures. Save the pictures as PDFs",
        ),
    ):
        if files:
            findings.rejected_files += len(files)
            findings.warnings.append(
                f"{counted(len(files), 'file')} {cause}: {listed(files, len(files))}."
            )


_ANNOTATIONS = ".json .jsonl .txt .xml .yaml .yml .names .labels .csv .tsv .xlsx .pdf .parquet"


def mirror(name: str, progress: Progress) -> Path:
    """The folder of its newest version; or, if the hub cannot be reached, of the last one seen."""
    parent, title = home() / "hub" / name.replace("/", "--"), name.partition("/")[2]
    progress("Asking Hugging Face", 0.0)
    try:
        repository = Repository.newest(name)
    except InputError as error:
        if earlier := sorted(parent.glob("[!.]*"), key=lambda folder: folder.stat().st_mtime):
            return earlier[-1] / title
        raise InputError(f"{name}: no such file or folder. As a data set id, {error}") from error
    files = [file for file in repository.files if suffix(file) in _ANNOTATIONS.split()]
    if not any(suffix(file) == ".parquet" for file in files):
        files += filter(is_archive, repository.files)

    def fill(draft: Path) -> None:
        (folder := draft / title).mkdir()
        fetched = map_threads(
            lambda file: _fetch(repository, file, folder / inside(file, name)), files
        )
        for done, _ in enumerate(fetched, 1):
            progress("Downloading annotations", done / len(files))
        repository.write_manifest(folder)

    return build_once(parent / repository.version_name, fill) / title


def _fetch(repository: Repository, file: str, target: Path) -> None:
    if suffix(file) != ".parquet":
        repository.download(file, target)
        return
    try:
        with pq.ParquetFile(repository.open(file), pre_buffer=True) as shard:
            schema = shard.schema_arrow
            pictures = image_column(schema)
            # Of the images, only their names.
            columns = [f"{name}.path" if name == pictures else name for name in schema.names]
            table = shard.read(columns, use_threads=False)
    except InputError:
        raise
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(f"{repository.name}/{file}: cannot be read as parquet.") from error
    target.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table.replace_schema_metadata(schema.metadata), target)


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
