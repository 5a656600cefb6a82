"""Finish the account of a data set's files: each was read, or is left out for a stated reason."""

import posixpath
from collections import defaultdict
from collections.abc import Collection

from templateleak_core._runtime.messages import counted, listed
from templateleak_core.datasets.dataset import UNASSIGNED, Dataset
from templateleak_core.datasets.exporting.export import name_key
from templateleak_core.datasets.files.archives import is_archive
from templateleak_core.datasets.files.folders import is_named_as_note, suffix
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.findings import UNLISTED
from templateleak_core.datasets.formats import image_folder, ocr_output
from templateleak_core.datasets.formats.registry import FORMATS
from templateleak_core.datasets.loading.discovery import DatasetSource
from templateleak_core.datasets.loading.loose_files import STRAY
from templateleak_core.datasets.split_names import is_model_output, split_of_folders, split_of_path

_DATA = (".json", ".jsonl", ".xml", ".txt", ".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")
_NOTES = ("", ".txt", ".md", ".rst", ".html")
_NO_PAGES = (
    *(".md", ".rst", ".log", ".bib", ".cff", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".fott"),
    *(".py", ".ipynb", ".sh", ".bat", ".names", ".data", ".labels", ".md5", ".sha256", ".lock"),
    *(".db", ".cache", ".cach", ".arrow", ".bak", ".tmp", ".pt", ".pth", ".onnx", ".npy", ".npz"),
)
"""The suffixes of notes, settings, code and caches. A file of any other kind may be a document."""
_UNKNOWN_KIND = "it is a kind of file that TemplateLeak does not read"
_UNKNOWN_DATA = "it is in no format that TemplateLeak reads"
_ARCHIVE = "it is an archive among loose files"
_BESIDE_ARCHIVES = "it lies beside archives, and only those are read"
_ADVICE = {_UNKNOWN_KIND: " Save a document as a PDF or a picture.", _ARCHIVE: " Unpack it."}


def complete_account(dataset: Dataset, source: DatasetSource, read: Collection[str]) -> None:
    """Explain each file that is not among those `read`, and find the splits of unread pages."""
    findings, left_out = dataset.findings, dataset.findings.left_out
    for file in source.listing:
        if file not in read and file not in left_out:
            left_out[file] = _reason(file)
    left_out |= {f"../{file}": _BESIDE_ARCHIVES for file in source.beside_archives}
    findings.file_count = len({*source.listing, *read, *left_out})
    if not (left_out or findings.unread):
        return
    places, noted = _Places(dataset), defaultdict(list)
    for file, reason in left_out.items():
        if file in findings.unread:
            continue
        if _may_hold_pages(file, reason, places):
            findings.unread[file] = None
        if file in findings.unread or _deserves_warning(file, reason, places):
            noted[reason].append(file)
    for reason, files in noted.items():
        each = ", each" if len(files) > 1 else ""
        findings.warnings.append(
            f"{counted(len(files), 'file')} not read{each} because {reason}: "
            f"{listed(files)}.{_ADVICE.get(reason, '')}"
        )
    for file, stated in findings.unread.items():
        split = findings.parts.get(stated, stated) if stated else places.split_of(file)
        # A splits file may put the page anywhere, and a split that has no page yet may be the test.
        findings.unread[file] = split if split in dataset.splits and not places.by_table else None


def _may_hold_pages(file: str, reason: str, places: "_Places") -> bool:
    """Whether a file that was left out may hold pages of a split."""
    if reason == _UNKNOWN_DATA:
        return places.is_of_absent_split(file) or places.is_among_ocr_pages(file)
    if reason == _UNKNOWN_KIND:
        return places.is_in_split(file) and not places.has_page_named_as(file)
    if reason == _ARCHIVE:
        return places.is_in_split(file) or places.is_of_absent_split(file)
    if reason == _BESIDE_ARCHIVES:
        return _is_page(file) and split_of_folders(file) is not None
    return reason == UNLISTED and places.is_in_split(file)


def _deserves_warning(file: str, reason: str, places: "_Places") -> bool:
    """Whether the user may well have meant the file to be read. The account lists all the rest."""
    if reason in (_UNKNOWN_DATA, _UNKNOWN_KIND) and places.is_in_split(file):
        return not places.is_annotated or not places.has_page_named_as(file)
    if reason in (_UNKNOWN_DATA, _UNKNOWN_KIND, _ARCHIVE, STRAY):
        return places.has_only_pictures
    return reason == UNLISTED or (reason == _BESIDE_ARCHIVES and _is_page(file))


def _is_page(file: str) -> bool:
    return is_image(file) or suffix(file) == ".pdf"


def _reason(file: str) -> str:
    if is_archive(file):
        return _ARCHIVE
    if is_named_as_note(file) and suffix(file) in _NOTES:
        return "it holds notes, not pages"
    if file == "splits.csv":
        return "the splits come from elsewhere"
    if suffix(file) in _DATA:
        return "its name marks it as a model's output" if is_model_output(file) else _UNKNOWN_DATA
    return (
        "it is not a kind of file that holds pages" if suffix(file) in _NO_PAGES else _UNKNOWN_KIND
    )


class _Places:
    """Where a data set's pages lie, to tell what a file beside them belongs to."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self.by_table = dataset, dataset.origin.splits is not None
        self._splits: dict[str, set[str]] = defaultdict(set)
        self._names: set[str] | None = None
        table = dataset.page_table.assign(split=dataset.page_splits)
        for column, paths in (("file", dataset.files), ("image", dataset.images)):
            for index, split in table[[column, "split"]].drop_duplicates().to_numpy().tolist():
                if index >= 0:
                    is_folder = column == "file" and (dataset.root / paths[index]).is_dir()
                    folder = paths[index] if is_folder else posixpath.dirname(paths[index])
                    self._splits[folder.removesuffix(".")].add(dataset.splits[split])
        present = {dataset.splits[split] for split in table["split"].unique()}
        renamed = {name for name, split in dataset.findings.parts.items() if split in present}
        self._named = (present | renamed) - {UNASSIGNED}
        """The names of the splits that have pages, before and after any mapping."""
        ocr = (f for p in dataset.parts if p.format == ocr_output.FORMAT.name for f in p.sources)
        self._ocr_pages = {(posixpath.dirname(file), suffix(file)) for file in ocr}
        self.is_annotated = FORMATS[dataset.format].annotated
        self.has_only_pictures = dataset.format == image_folder.FORMAT.name

    def is_in_split(self, file: str) -> bool:
        """Whether the file's folder is named for a split, or holds the pages of just one."""
        beside = self._splits.get(folder := posixpath.dirname(file), set())
        return bool(
            split_of_folders(file) or (folder and len(beside) == 1 and beside != {UNASSIGNED})
        )

    def is_of_absent_split(self, file: str) -> bool:
        """Whether the file's path names a split that has no page, while others have."""
        return bool(self._named) and split_of_path(file) not in (*self._named, None)

    def is_among_ocr_pages(self, file: str) -> bool:
        """Whether other files of its kind in its folder are OCR files that stand for pages."""
        return (posixpath.dirname(file), suffix(file)) in self._ocr_pages

    def split_of(self, file: str) -> str | None:
        """Return the split of the pages in the file's folder, or else the split of its path."""
        beside, named = self._splits.get(posixpath.dirname(file), set()), split_of_path(file)
        by_name = named and self._dataset.findings.parts.get(named, named)
        if len(beside) == 1:
            return min(beside) if by_name in (None, *beside) or split_of_folders(file) else None
        return None if beside else by_name

    def has_page_named_as(self, file: str) -> bool:
        if self._names is None:
            self._names = set(map(_first_word, self._dataset.page_table["name"].tolist()))
        return _first_word(file) in self._names


def _first_word(path: str) -> str:
    return name_key(posixpath.basename(path).partition(".")[0])
