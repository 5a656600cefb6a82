"""Read a table that a person has made, and find the pages that it names."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from templateleak_core._runtime.files import unescape_cell
from templateleak_core._runtime.messages import InputError, counted, joined, listed
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.files.tables import HEADER_ROWS, file_tables, header_word
from templateleak_core.datasets.loading.splits_file import NAME_SIMPLIFIERS
from templateleak_core.datasets.split_names import normalise_split, split_of_folders

Headers = Mapping[str, Sequence[str]]
"""For each column, the headers that it may have, as `header_word` gives them."""


@dataclass(frozen=True)
class Row:
    file: str
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.file}, line {self.line}: {problem}")


def read_columns(path: Path, required: Headers, optional: Headers) -> list[Row]:
    """Return the rows of the file's first table that has the required columns."""
    for _, rows in file_tables(path, path.name):
        lines = list(rows)
        for start, (_, header) in enumerate(lines[:HEADER_ROWS], 1):
            words = list(map(header_word, header))
            columns = {
                column: words.index(word)
                for column, choices in {**required, **optional}.items()
                for word in reversed(choices)
                if word in words
            }
            if required.keys() <= columns.keys():
                return [
                    Row(path.name, line, _named_cells(cells, columns))
                    for line, cells in lines[start:]
                    if list(map(header_word, cells)) != words
                ]
    raise InputError(f"{path.name}: expected a CSV with the columns {joined(list(required))}.")


def _named_cells(cells: Sequence[str], columns: Mapping[str, int]) -> dict[str, str]:
    return {
        name: unescape_cell(cells[index]) for name, index in columns.items() if index < len(cells)
    }


def unmatched_warning(names: Sequence[str]) -> str:
    return f"{counted(len(names), 'row')} matched no page: {listed(names)}."


class PageNames:
    """Finds pages by name as a splits file does: exactly if possible, then more loosely."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._index = cache(self._build)

    def page(self, row: Row, column: str, split_column: str) -> int | None:
        """Return the page that a row names, or None. Raise `InputError` if several pages fit."""
        pages = self._find("page", row[column], row[split_column])
        if len(pages) > 1:
            raise row.error(
                f"{len(pages)} pages are named {row[column]}. Give the split in a column named "
                f"{split_column} to tell them apart."
            )
        return pages[0] if pages else None

    def document_pages(self, name: str, split: str) -> list[int]:
        return self._find("document", name, split)

    def _find(self, kind: str, name: str, split: str) -> list[int]:
        """Return the pages with a name, preferring those in the split given or in its folder's."""
        for spelling, simplify in enumerate(NAME_SIMPLIFIERS):
            if pages := self._index(kind, spelling).get(simplify(name)):
                wanted = (
                    normalise_split(split) if split else split_of_folders(name.replace("\\", "/"))
                )
                return [p for p in pages if self._dataset.split_name(p) == wanted] or pages
        return []

    def _build(self, kind: str, spelling: int) -> dict[str, list[int]]:
        dataset, index = self._dataset, defaultdict(list)
        names = dataset.page_table["name"]
        if kind == "document":
            names = dataset.document_table["name"].take(dataset.page_documents)
        for page, name in enumerate(names.tolist()):
            index[NAME_SIMPLIFIERS[spelling](name)].append(page)
        return index
