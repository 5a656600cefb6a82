"""Formats with a record for each page: XFUND, Label Studio and Hugging Face image folders."""

import csv
import io
import json
import posixpath
from typing import Any

from templateleak_core.errors import InputError
from templateleak_core.exporting.carry import carry
from templateleak_core.exporting.export import Export
from templateleak_core.formats import label_studio, metadata
from templateleak_core.formats.folders import suffix
from templateleak_core.formats.images import is_image
from templateleak_core.formats.text import as_object, read_json


def write_xfund(export: Export) -> None:
    root, positions = export.dataset.root, export.dataset.page_table["position"].tolist()
    sources = {file: read_json(root / file, file) for file in export.whole_files}
    for place, pages in export.by_destination().items():
        documents = []
        for page in pages:
            document = dict(sources[export.files[page]]["documents"][positions[page]])
            if "fname" in (image := as_object(document.get("img"))):
                document["img"] = image | {"fname": export.reference(page, str(image["fname"]))}
            if page in export.prefixes and "id" in document:
                document["id"] = f"{export.prefixes[page]}{document['id']}"
            documents.append(document)
        content = sources[export.files[pages[0]]] | {"documents": documents}
        if "split" in content:
            content["split"] = export.paths.word(export.split(pages[0]))
        export.write(place, json.dumps(content))
    carry(export, written=export.whole_files)


def write_label_studio(export: Export) -> None:
    root, positions = export.dataset.root, export.dataset.page_table["position"].tolist()
    sources = {file: read_json(root / file, file) for file in export.whole_files}
    numbers = {file: label_studio.page_tasks(tasks) for file, tasks in sources.items()}
    tasks = [(f, numbers[f][position]) for f, position in zip(export.files, positions, strict=True)]
    splits: dict[tuple[str, int], str | None] = {}
    for task, split in zip(tasks, export.splits, strict=True):
        if splits.setdefault(task, split) != split:
            raise InputError(
                f"{task[0]}: task {task[1] + 1} would lose some of its pages, which Label Studio's "
                "format cannot hold. Write it as COCO or YOLO instead."
            )
    stated = all("split" in _data(sources[file][number]) for file, number in splits)
    for place, pages in export.by_destination(telling=not stated).items():
        written = []
        for (file, number), page in {tasks[page]: page for page in pages}.items():
            data = _data(sources[file][number])
            for key, value in data.items():
                data[key] = export.split(page) if key == "split" else _links(export, page, value)
            written.append(sources[file][number])
        export.write(place, json.dumps(written))
    carry(export, written=export.whole_files)


def write_metadata(export: Export) -> None:
    root, positions = export.dataset.root, export.dataset.page_table["position"].tolist()
    sources = {file: list(metadata.read_records(root, file)) for file in export.whole_files}
    # The loader of Hugging Face knows a split by its folder alone, so each gets one.
    places = carry(export, written=export.whole_files, stale=stale_cards(export), by_folder=True)
    tables: dict[str, list[dict[str, Any]]] = {}
    for page in export.pages:
        record, split = dict(sources[export.files[page]][positions[page]]), export.split(page)
        table, name = export.files[page], str(record.get("file_name")).replace("\\", "/")
        if export.paths.has_split(posixpath.dirname(table)):
            table = table if export.stays(page) else export.paths.page_file(table, split)
        elif not export.paths.has_split(posixpath.dirname(name)) and not export.stays(page):
            table = f"{export.paths.word(split)}/{table}"
        record["file_name"] = export.reference(page, name)
        if export.images[page] and (image := next(filter(is_image, places[page]), None)):
            wanted = posixpath.join(posixpath.dirname(table), record["file_name"])
            if wanted not in places[page]:
                record["file_name"] = posixpath.relpath(image, posixpath.dirname(table) or ".")
        tables.setdefault(table, []).append(
            record | ({"split": split} if "split" in record else {})
        )
    for place, records in tables.items():
        lines = "".join(f"{json.dumps(record)}\n" for record in records)
        export.write(place, lines if suffix(place) == ".jsonl" else _csv(records))


def stale_cards(export: Export) -> list[str]:
    """Hugging Face checks a data set against the split sizes that these state."""
    card = export.dataset.root / "README.md"
    sized = card.is_file() and b"dataset_info:" in card.read_bytes()
    return ["dataset_infos.json", *["README.md"] * sized]


def _data(task: dict[str, Any]) -> dict[str, Any]:
    return as_object(task["data"]) if "data" in task else task


def _links(export: Export, page: int, value: Any) -> Any:
    if isinstance(value, list):
        return [_links(export, page, entry) for entry in value]
    if not isinstance(value, str) or not is_image(value) or export.images[page] is None:
        return value
    start, mark, path = value.rpartition("?d=")
    return start + mark + export.reference(page, path)


def _csv(records: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for r in records for key in r)))
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()
