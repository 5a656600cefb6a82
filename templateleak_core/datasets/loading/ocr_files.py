"""Give each OCR file's words to the picture or the PDF that it is named after."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core.datasets.exporting.export import name_key, page_stem
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.builder import cause_in
from templateleak_core.datasets.formats.ocr_output import page_name, read_pages
from templateleak_core.datasets.loading.image_index import ImageIndex
from templateleak_core.datasets.loading.repair import RepairedFile
from templateleak_core.datasets.split_names import split_of_folders

_NUMBERED = re.compile(r"(?i)(?P<name>.+?)[-_ .]+((page|pg|p)[-_ .]?)?(?P<number>\d{1,4})")

_Rows = list[tuple[RepairedFile, int]]
"""The pages of one picture or PDF: each one's file, and its row there."""


def attach_ocr(
    root: Path,
    ocr_files: Sequence[str],
    files: Sequence[RepairedFile],
    images: Sequence[str],
    findings: Findings,
) -> list[str]:
    """Fill in the files' `page_words` and `side_files`. Return the OCR files that fit no page."""
    if not ocr_files:
        return []
    targets = _pages_by_path(files, images)
    index, paths = ImageIndex(root, list(targets)), list(targets)
    by_target, unmatched = defaultdict[str, dict[str, int | None]](dict), []
    for file in ocr_files:
        for name, number in _names_for(file):
            if (found := index.find_near(name, file)) is None:
                continue
            if not number or number == 1 or len(targets[paths[found]]) > 1:
                by_target[paths[found]][file] = number
                break
        else:
            unmatched.append(file)
    failed = []
    for path, numbers in by_target.items():
        first, by_place = 0 if 0 in numbers.values() else 1, _by_place(targets[path])
        for file, number in sorted(numbers.items(), key=lambda item: item[1] or 0):
            owner, row = targets[path][0]
            owner.side_files[file] = row
            try:
                _attach(root, file, by_place, None if number is None else number - first)
            except InputError as error:
                findings.left_out[file] = cause_in(error, file)
                failed.append(str(error).rstrip("."))
    if failed:
        findings.warnings.append(f"{counted(len(failed), 'OCR file')} left out. {listed(failed)}.")
    return unmatched


def pages_of_their_own(
    unmatched: Sequence[str], files: Sequence[RepairedFile], findings: Findings
) -> list[str]:
    """Return the OCR files that stand for pages of which there is nothing else."""
    if not any(len(file.names) for file in files):
        return list(unmatched)
    absent = {name_key(page_stem(file).removesuffix(".pdf")) for file in findings.left_out}
    pages = []
    for file in unmatched:
        if name_key(page_stem(page_name(file)).removesuffix(".pdf")) in absent:
            findings.left_out[file] = "its page is left out"
        elif split_of_folders(file):
            pages.append(file)
        else:
            findings.left_out[file] = "it holds OCR, but is named after no page"
    if lost := [
        file for file in unmatched if findings.left_out.get(file) != "its page is left out"
    ]:
        outcome = (
            "Each in a split's folder is read as pages of its own" if pages else "None is read"
        )
        findings.warnings.append(
            f"{counted(len(lost), 'OCR file')} named after no page: {listed(lost)}. {outcome}."
        )
    return pages


def _pages_by_path(files: Sequence[RepairedFile], images: Sequence[str]) -> dict[str, _Rows]:
    """Group pages by their PDF or picture, or by the path that their picture would have."""
    found: dict[str, _Rows] = defaultdict(list)
    for file in files:
        for row, (name, image) in enumerate(zip(file.names.to_pylist(), file.images, strict=True)):
            path = file.path if file.digest else images[image] if image >= 0 else None
            found[path or posixpath.join(file.path, name)].append((file, row))
    return found


def _names_for(file: str) -> Iterator[tuple[str, int | None]]:
    """Yield the names that the file's page may have, each with the number that was cut from it."""
    yield posixpath.splitext(posixpath.basename(file))[0], None
    yield (name := page_name(file)), None
    if numbered := _NUMBERED.fullmatch(name):
        yield numbered["name"], int(numbered["number"])
    if folder := posixpath.basename(posixpath.dirname(file)):  # As Textract's console saves it.
        yield folder, None


def _by_place(rows: _Rows) -> dict[int, _Rows]:
    """Group a document's pages by their place in it, from 0. A page may be listed in two splits."""
    found = defaultdict(list)
    for owner, row in rows:
        found[int(owner.positions[row] if owner.digest else owner.frames[row])].append((owner, row))
    return dict(found)


def _attach(root: Path, file: str, by_place: dict[int, _Rows], place_in_name: int | None) -> None:
    """Give each page of an OCR file to the page at its place."""
    pages = read_pages(root / file, file)
    places = [order if page.number is None else page.number - 1 for order, page in enumerate(pages)]
    if len(pages) == 1 and not pages[0].continues and (len(by_place) == 1 or places == [0]):
        # A page that was sent to OCR alone is called its first, and only its name says which.
        places = [(place_in_name or 0) if len(by_place) > 1 else 0]
    if beyond := [place for place in places if place not in by_place]:
        raise InputError(f"{file}: has a page {beyond[0] + 1}, which its document does not have.")
    is_used = False
    for place, page in zip(places, pages, strict=True):
        for owner, row in by_place[place]:
            if (known := owner.page_words.get(row)) is None or page.continues:
                parts = [page.words] if known is None else [known, page.words]
                owner.page_words[row], is_used = pa.concat_arrays(parts), True
    if not is_used:
        raise InputError(f"{file}: is a second OCR file for its page.")
