"""Find a data set's files, here or on Hugging Face, and recognise their format."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from templateleak_core._runtime.compiled import map_threads
from templateleak_core._runtime.files import build_once, existing_path, safe_relative_path, walk
from templateleak_core._runtime.messages import InputError, Progress, counted, listed, silent
from templateleak_core._runtime.workspace import home
from templateleak_core.datasets.dataset import Findings
from templateleak_core.datasets.files.archives import is_archive, unpack
from templateleak_core.datasets.files.folders import suffix
from templateleak_core.datasets.files.images import has_several_pages, is_image, is_tiff
from templateleak_core.datasets.files.text import read_json
from templateleak_core.datasets.formats.base import Format
from templateleak_core.datasets.formats.parquet_images import without_images
from templateleak_core.datasets.formats.registry import FORMATS
from templateleak_core.datasets.hub import Repository, repository_name
from templateleak_core.datasets.split_names import (
    STANDARD_SPLITS,
    is_model_output,
    split_of_folders,
    split_of_path,
)

_ANNOTATION_SUFFIXES = (".json", ".jsonl", ".xml", ".txt", ".csv", ".xlsx", ".xls", ".ods", ".pdf")
_YAML_SUFFIXES = (".yaml", ".yml")
_HEIC_SUFFIXES = (".heic", ".heif")
_IMAGE_SEARCH_DEPTH = 3
"""How many folders down images are looked for, when only one file is given."""
_MIRRORED = ".json .jsonl .txt .xml .yaml .yml .names .labels .csv .tsv .xlsx .pdf .parquet"


@dataclass(frozen=True)
class DatasetSource:
    """A data set's folder, its format, and the files that hold its pages, boxes and pictures."""

    root: Path
    format: Format
    files: tuple[str, ...]
    images: tuple[str, ...]
    archives: tuple[Path, ...] = ()
    """The archives that `root` was unpacked from, if any."""
    warnings: tuple[str, ...] = ()
    whole: bool = True
    """Whether everything in `root` belongs to the data set."""
    unread_pages: tuple[str, ...] = ()
    """PDFs or pictures that lie among `files`, but are not in the chosen format."""


def find_source(path: str | os.PathLike[str], progress: Progress = silent) -> DatasetSource:
    """Recognise the data set in a folder, a file, an archive or a Hugging Face repository."""
    as_typed = os.fspath(path)
    if not os.path.exists(as_typed) and (name := repository_name(as_typed)):
        return _in_folder(mirror(name, progress).resolve(), as_typed, progress)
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
    else:
        source = _recognise(root, files, as_typed, whole=True)
    return replace(source, archives=tuple(archives))


def _in_folder(root: Path, as_typed: str, progress: Progress) -> DatasetSource:
    files = list(walk(root))
    if repository := Repository.mirrored_in(root):
        files += filter(is_image, repository.files)
    files.sort()
    if not (archives := _archives_to_unpack(root, files)):
        return _recognise(root, files, as_typed, whole=True)
    source = _in_archives(archives, as_typed, progress)
    if loose := sum(map(is_image, files)):
        note = f"Only the archives are loaded, and not the {counted(loose, 'image')} beside them."
        return replace(source, warnings=(*source.warnings, note))
    return source


def _archives_to_unpack(root: Path, files: Sequence[str]) -> list[Path]:
    """Return the archives among the files, or none if the other files are a data set already."""
    archives = [root / file for file in files if is_archive(file)]
    if not archives or any(split_of_folders(file) for file in files if is_image(file)):
        return []
    loose = (format.select(root, files) for format in FORMATS.values() if format.annotated)
    return [] if any(loose) else archives


def _recognise(root: Path, files: list[str], as_typed: str, *, whole: bool) -> DatasetSource:
    if not files:
        raise InputError(f"{as_typed}: the folder is empty.")
    for format in FORMATS.values():
        if not format.annotated:
            # No annotations were recognised. If a broken JSON file is why, this raises its error.
            for file in [file for file in files if suffix(file) == ".json"][:10]:
                read_json(root / file, file)
        if not (selected := format.select(root, files)):
            continue
        warnings = _split_warnings(files, selected) if format.annotated else _file_warnings(files)
        if root.name.lower() == "annotations":  # COCO, VOC and FUNSD keep images one folder up.
            selected, root, whole = [f"{root.name}/{f}" for f in selected], root.parent, False
        nearby = files if whole else sorted(walk(root, _IMAGE_SEARCH_DEPTH))
        return DatasetSource(
            root=root,
            format=format,
            files=tuple(sorted(selected, key=_split_order)),
            images=tuple(filter(is_image, nearby)),
            warnings=warnings,
            whole=whole,
            unread_pages=_unread_page_files(files, selected),
        )
    known = ", ".join(format.title for format in FORMATS.values())
    has_old_workbook = any(suffix(file) in (".xls", ".ods") for file in files)
    hint = " Save the workbook as .xlsx." if has_old_workbook else ""
    raise InputError(f"{as_typed}: found no data set here. TemplateLeak reads {known}.{hint}")


def _split_order(file: str) -> int:
    return (*STANDARD_SPLITS, None).index(split_of_path(file))


def _may_be_data(file: str) -> bool:
    return suffix(file) in _ANNOTATION_SUFFIXES or is_archive(file)


def _split_warnings(files: Sequence[str], selected: Sequence[str]) -> tuple[str, ...]:
    """Warn of a split that is left out because it is in an archive, or in another format."""
    chosen, covered = set(selected), set(map(split_of_folders, selected))
    others = [f for f in files if _may_be_data(f) and f not in chosen and not is_model_output(f)]
    if others:
        covered |= set(map(split_of_path, selected[:: len(selected) // 1000 + 1]))
    missed = [file for file in others if split_of_path(file) not in covered | {None}]
    if not missed or covered == {None}:
        return ()
    return (
        f"{counted(len(missed), 'file')} of another split not read, since each is an archive or "
        f"in another format than the rest: {listed(missed)}.",
    )


def _file_warnings(files: Sequence[str]) -> tuple[str, ...]:
    """Warn of files that may hold annotations, in a data set that is loaded as images alone."""
    others = [f for f in files if _may_be_data(f) and f != "splits.csv"]
    if not others:
        return ()
    return (
        f"Only the images are loaded. {counted(len(others), 'other file')} fit no format that "
        f"TemplateLeak reads: {listed(others)}.",
    )


def _unread_page_files(files: Sequence[str], selected: Sequence[str]) -> tuple[str, ...]:
    """Return the unselected PDFs and pictures in a split's folder, and HEIC photos anywhere.

    One with the same stem as a selected file is taken for another form of it, and is left out.
    """
    if not all(suffix(file) == ".pdf" or is_image(file) for file in selected):
        return ()
    stems = {Path(file).stem for file in selected}
    return tuple(
        file
        for file in sorted(set(files) - set(selected))
        if (is_image(file) or suffix(file) in (".pdf", *_HEIC_SUFFIXES))
        and (split_of_folders(file) or suffix(file) in _HEIC_SUFFIXES)
        and Path(file).stem not in stems
    )


def reject_unread_pages(source: DatasetSource, findings: Findings) -> None:
    """Count files with pages that are not loaded as rejected, so that they do not pass as clean."""
    tiffs = [f for f in source.files if is_tiff(f) and has_several_pages(source.root / f)]
    photos = [file for file in source.unread_pages if suffix(file) in _HEIC_SUFFIXES]
    others = [file for file in source.unread_pages if suffix(file) not in _HEIC_SUFFIXES]
    for files, cause in (
        (tiffs, "read only in part, since only a TIFF's first page is loaded. Save each as a PDF"),
        (photos, "not read, since HEIC is not supported. Save each as a JPEG"),
        (others, "not read, since a data set is either PDFs or pictures. Save pictures as PDFs"),
    ):
        if files:
            findings.rejected_files += len(files)
            findings.warnings.append(f"{counted(len(files), 'file')} {cause}: {listed(files)}.")


def mirror(name: str, progress: Progress) -> Path:
    """Return the folder of the data set's newest version, or offline of the last one fetched."""
    parent, title = home() / "hub" / name.replace("/", "--"), name.partition("/")[2]
    progress("Asking Hugging Face", 0.0)
    try:
        repository = Repository.newest(name)
    except InputError as error:
        if earlier := sorted(parent.glob("[!.]*"), key=lambda folder: folder.stat().st_mtime):
            return earlier[-1] / title
        raise InputError(f"{name}: no such file or folder. As a data set id, {error}") from error
    files = [file for file in repository.files if suffix(file) in _MIRRORED.split()]
    if not any(suffix(file) == ".parquet" for file in files):
        files += filter(is_archive, repository.files)

    def fill(draft: Path) -> None:
        (folder := draft / title).mkdir()
        fetched = map_threads(
            lambda file: _fetch(repository, file, folder / safe_relative_path(file, name)), files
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
            # A picture's bytes are fetched only when its page is shown.
            schema, table = shard.schema_arrow, without_images(shard, use_threads=False)
    except InputError:
        raise
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(f"{repository.name}/{file}: cannot be read as parquet.") from error
    target.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table.replace_schema_metadata(schema.metadata), target)
