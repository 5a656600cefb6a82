"""A table of text: a row for each page, with its `text` and no boxes or picture.

It may be a CSV file, parquet shards or what `save_to_disk` writes, and all three are read alike.
"""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pyarrow as pa

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.exporting.copying import copy_files
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.files.folders import peek, suffix, with_suffix
from templateleak_core.datasets.files.shards import READ_ERRORS, open_shard
from templateleak_core.datasets.files.tables import HEADER_ROWS
from templateleak_core.datasets.files.text import SET_FILE_BYTES, read_text
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats import parquet, saved_to_disk
from templateleak_core.datasets.formats.base import Format, Reading
from templateleak_core.datasets.formats.shard_rows import holds_only_text, read_shards, read_texts
from templateleak_core.datasets.split_names import is_model_output, with_missing_splits

_CSV = (".csv", ".tsv")


def select(root: Path, files: Sequence[str]) -> list[str]:
    """Select the tables of one kind, so that a copy in another kind is not read twice."""
    for shards in (with_suffix(files, ".parquet"), saved_to_disk.shards_among(files)):
        if any(_is_text_shard(root, shard) for shard in shards):
            is_saved = suffix(shards[0]) == ".arrow"
            return shards + (saved_to_disk.descriptions_among(files) if is_saved else [])
    tables = [f for f in with_suffix(files, *_CSV) if len(files) == 1 or not is_model_output(f)]
    return with_missing_splits([f for f in tables if _find_header(peek(root / f))], tables)


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    if with_suffix(files, ".parquet"):
        yield from read_shards(root, files, findings)
    elif with_suffix(files, ".arrow"):
        yield from saved_to_disk.read(root, files, findings)
    else:
        for file in files:
            _, header, rows = _read_csv(root, file)
            columns = {
                name: pa.array([row[column] or None for row in rows], pa.string())
                for column, name in enumerate(map(_column_name, header))
            }
            yield read_texts(pa.table(columns), file, findings)


def write(export: Export) -> None:
    if with_suffix(export.sources, ".parquet"):
        parquet.write(export)
    elif with_suffix(export.sources, ".arrow"):
        saved_to_disk.write(export)
    else:
        _write_csv(export)


def _is_text_shard(root: Path, file: str) -> bool:
    with suppress(*READ_ERRORS), open_shard(root, file) as shard:
        return holds_only_text(shard.schema)
    return False


def _column_name(cell: str) -> str:
    name = cell.strip()
    return name.lower() if name.lower() in ("page", "split", "text", "document") else name


def _find_header(text: str) -> tuple[int, str] | None:
    """Return the number of lines above the header of a table of text, and its delimiter."""
    for above, line in enumerate(islice(io.StringIO(text, newline=""), HEADER_ROWS)):
        for delimiter in ",;\t|":
            with suppress(csv.Error):
                names = list(map(_column_name, next(csv.reader([line], delimiter=delimiter), [])))
                # Below the first line, a lone "text" may be a value in some other table.
                is_header = not above or not {"page", "split"}.isdisjoint(names)
                if is_header and holds_only_text(pa.schema((name, pa.string()) for name in names)):
                    return above, delimiter
    return None


def _read_csv(root: Path, file: str) -> tuple[str, list[str], list[list[str]]]:
    """Return the delimiter, the header, and the rows, each as long as the header."""
    text = read_text(root / file, file, SET_FILE_BYTES)
    if not (found := _find_header(text[: 1 << 16])):
        raise InputError(f"{file}: has no header with a column named text.")
    above, delimiter = found
    # The limit is 128 KB by default, which a long page passes.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(
        islice(io.StringIO(text, newline=""), above, None), delimiter=delimiter, strict=True
    )
    try:
        header, rows = next(reader), []
        for cells in filter(any, reader):
            if any(cells[len(header) :]):
                raise csv.Error("has more cells than the header, so a text may lack its quotes")
            rows.append(cells[: len(header)] + [""] * (len(header) - len(cells)))
    except csv.Error as error:
        raise InputError(f"{file}, line {above + reader.line_num}: {error}.") from error
    return delimiter, header, rows


def _write_csv(export: Export) -> None:
    """Write each row as it was, but for its split."""
    sources = {file: _read_csv(export.dataset.root, file) for file in export.multi_page_files}
    stated = all("split" in map(_column_name, header) for _, header, _ in sources.values())
    for path, pages in export.pages_by_file(add_split=not stated).items():
        records = []
        for page in pages:
            _, header, rows = sources[export.files[page]]
            record = defaultdict(str, zip(header, rows[export.positions[page]], strict=True))
            record |= {cell: export.split(page) for cell in header if _column_name(cell) == "split"}
            records.append(record)
        text, columns = io.StringIO(), list(dict.fromkeys(key for r in records for key in r))
        writer = csv.writer(text, delimiter=sources[export.files[pages[0]]][0])
        writer.writerows([columns, *([record[key] for key in columns] for record in records)])
        export.write(path, text.getvalue())
    copy_files(export, written=export.multi_page_files)


FORMAT = Format("text", "a table of text", select, read, write, is_last_resort=True)
