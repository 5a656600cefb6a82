"""Pictures with no annotations, perhaps in a folder for each class."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from templateleak_core.datasets.files.folders import by_folder, short_names
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import CLASS_FIELD, Format, Reading, Sizing
from templateleak_core.datasets.formats.builder import Builder
from templateleak_core.datasets.split_names import split_named, split_of_folders


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    names, folders = dict(zip(files, short_names(files), strict=True)), by_folder(files)
    classes = _classes(folders)
    for folder, group in folders.items():
        builder = Builder(folder, Sizing.FRACTIONS)
        for file in group:
            builder.page(names[file], image=file, fields={CLASS_FIELD: classes.get(folder)})
        reading = builder.reading()
        # In `invoice/3.png`, the folder is a class and not a document.
        reading.numbers_pages = not (classes and any("/" in names[file] for file in group))
        yield reading


def _classes(folders: Collection[str]) -> dict[str, str]:
    """Return each folder's class, if most of the folders' names recur in more than one split."""
    names, splits = {}, defaultdict(set)
    for folder in folders:
        if parts := [part for part in folder.split("/") if not split_named(part)]:
            names[folder] = parts[-1]
            splits[parts[-1]].add(split_of_folders(f"{folder}/"))
    recurring = sum(len(found) > 1 for found in splits.values())
    return names if len(splits) > 1 and 2 * recurring >= len(splits) else {}


FORMAT = Format("images", "images with no annotations", None, read)
