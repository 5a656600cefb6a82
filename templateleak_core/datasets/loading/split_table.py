"""Splits from a `document,split` CSV."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from templateleak_core._runtime.csv_files import unescaped
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import counted, listed
from templateleak_core.datasets.dataset import UNASSIGNED
from templateleak_core.datasets.files.tables import (
    HEADER_ROWS,
    SPLIT_HEADERS,
    file_tables,
    header_word,
)
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.split_names import MAX_SPLITS, split_label, split_named

_DOCUMENT_HEADERS = ("document", "documentid", "documentname", "doc", "docid", "filename", "file")
_EXPORTED = ("document", "split", "oldsplit")
_EXTENSION = re.compile(r"\.(pdf|png|jpe?g|tiff?|webp|bmp)$")

Aliases = Sequence[tuple[str, ...]]
"""Each document's name, then its other spellings."""


@dataclass(frozen=True)
class _Row:
    line: int
    document: str
    split: str


def splits_from_table(
    path: Path, aliases: Aliases, page_names: Callable[[], list[str]], findings: Findings
) -> tuple[list[str], bool]:
    """Each document's split; or, if the table names pages instead, each page's split and True."""
    name, rows = path.name, list(_read_rows(path))
    chosen, waiting = _match(rows, aliases, name)
    by_page = False
    if 2 * len(waiting) > len(rows):
        pages = [(page,) for page in page_names()]
        chosen_pages, left_over = _match(rows, pages, name)
        if by_page := len(left_over) < len(waiting):
            aliases, chosen, waiting = pages, chosen_pages, left_over
    if not chosen:
        raise InputError(
            f"{name}: none of its documents is in the data set. It names {waiting[0].document}, "
            f"and the data set has names such as {aliases[0][0]}."
        )
    if len({row.split for row in chosen.values()}) > MAX_SPLITS:
        raise InputError(f"{name}: names over {MAX_SPLITS} splits. Is the split column right?")
    if waiting:
        examples = listed((f"{row.document} (line {row.line})" for row in waiting), len(waiting))
        count = counted(len(waiting), "row")
        findings.warnings.append(f"{name}: {count} matched no document: {examples}.")
    if left := [spellings[0] for i, spellings in enumerate(aliases) if i not in chosen]:
        count = counted(len(left), "page" if by_page else "document")
        findings.warnings.append(
            f"{name}: gives no split for {count}, marked {UNASSIGNED}: {listed(left, len(left))}."
        )
    findings.split_source = f"the file {name}"
    return [chosen[i].split if i in chosen else UNASSIGNED for i in range(len(aliases))], by_page


def rows_by_old_split(path: Path) -> dict[tuple[str, str], str]:
    """For the table of an export: the split for each name and old split. Empty for any other."""
    found: dict[tuple[str, str], str] = {}
    for _, rows in file_tables(path, path.name):
        lines = (cells for _, cells in rows)
        headers = (list(map(header_word, cells)) for cells in islice(lines, HEADER_ROWS))
        if header := next((words for words in headers if set(_EXPORTED) <= set(words)), None):
            for row in (dict(zip(header, cells, strict=False)) for cells in lines):
                name, split, old = (row.get(column) for column in _EXPORTED)
                if name and split and old:
                    label = split_label(split)
                    if found.setdefault((unescaped(name), old), label) != label:
                        return {}
    return found


def _match(waiting: list[_Row], aliases: Aliases, name: str) -> tuple[dict[int, _Row], list[_Row]]:
    """Each document's row, and the rows left over.

    A row is matched exactly if it can be; failing that without regard to case, spacing and
    extension, then to folders, then to the leading zeros that spreadsheets drop.
    """
    chosen: dict[int, _Row] = {}
    for simplify in SPELLINGS:
        if not waiting:
            break
        taken = set(chosen)
        index: dict[str, set[int]] = defaultdict(set)
        for document, spellings in enumerate(aliases):
            for spelling in spellings:
                index[simplify(spelling)].add(document)
        rows, waiting = waiting, []
        for row in rows:
            matches = set(index.get(simplify(row.document), ()))
            if len(matches) > 1 or "/" in _exact(row.document):
                matches -= taken
            if not matches:
                waiting.append(row)
            elif len(matches) > 1:
                names = listed(sorted(aliases[match][0] for match in matches), len(matches))
                raise InputError(f"{name}, line {row.line}: {row.document} could mean {names}.")
            elif (earlier := chosen.setdefault(matches.pop(), row)).split != row.split:
                raise InputError(
                    f"{name}, line {row.line}: {row.document} is in {row.split}, "
                    f"but line {earlier.line} puts it in {earlier.split}."
                )
    return chosen, waiting


def _exact(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def _bare(name: str) -> str:
    return _EXTENSION.sub("", " ".join(_exact(name).casefold().split()))


def _folderless(name: str) -> str:
    return _bare(name).rpartition("/")[2]


def _unpadded(name: str) -> str:
    number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", _folderless(name))
    return number[1] if number else _folderless(name)


SPELLINGS: tuple[Callable[[str], str], ...] = (_exact, _bare, _folderless, _unpadded)


def _read_rows(path: Path) -> Iterator[_Row]:
    lines, document, split = _find_table(path)
    found = False
    for line, cells in lines:
        padded = cells + [""] * (max(document, split) + 1)
        name, label = padded[document], padded[split]
        if name and label and header_word(label) not in SPLIT_HEADERS:
            found = True
            yield _Row(line, unescaped(name), split_label(label))
    if not found:
        raise InputError(f"{path.name}: has no row with both a document and a split.")


def _find_table(path: Path) -> tuple[list[tuple[int, list[str]]], int, int]:
    """The numbered rows below the header, and the columns of the document and the split."""
    headerless = None
    for _, rows in file_tables(path, path.name):
        lines = list(rows)
        for place, (_, cells) in enumerate(lines[:HEADER_ROWS]):
            words = list(map(header_word, cells))
            document, split = (
                next((words.index(header) for header in headers if header in words), None)
                for headers in (_DOCUMENT_HEADERS, SPLIT_HEADERS)
            )
            if document is not None and split is not None:
                return lines[place + 1 :], document, split
        if lines and all(len(cells) == 2 and split_named(cells[1]) for _, cells in lines):
            headerless = lines
    if headerless:
        return headerless, 0, 1
    raise InputError(f"{path.name}: expected a CSV with the columns document and split.")
