"""Write a YOLO data set's lists of pictures, and the `obj.data` in which Darknet names them."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.files.folders import peek, with_suffix
from templateleak_core.datasets.files.text import read_text
from templateleak_core.datasets.split_names import split_named

_SETTING = re.compile(r"(?m)^[ \t]*(?P<key>\w+)[ \t]*=[ \t]*(?P<value>.*?)[ \t]*\r?$")
_ABSOLUTE = re.compile(r"/|[A-Za-z]:|~|\.\.")


def data_files(root: Path, files: Sequence[str]) -> list[str]:
    return [file for file in with_suffix(files, ".data") if _SETTING.search(peek(root / file))]


def write_lists(
    export: Export,
    lists: Mapping[str, str],
    settings: Sequence[str],
    images: Mapping[str, Sequence[str]],
) -> None:
    """Write each split's new `images` as a list like the old `lists`, and name it in `settings`."""
    old, first = {split: file for file, split in lists.items()}, next(iter(lists))
    paths = {
        split: old.get(split) or export.paths.multi_page_file(first, split) for split in images
    }
    start = _line_start(export, first)
    for split, path in paths.items():
        folder = posixpath.dirname(path) or "."
        lines = (
            f"./{posixpath.relpath(image, folder)}" if start is None else start + image
            for image in images[split]
        )
        export.write(path, "".join(f"{line}\n" for line in lines))
    if "valid" not in paths and "test" in paths:  # Darknet scores whichever list it calls valid.
        paths["valid"] = paths.pop("test")
    for file in settings:
        old_lines = read_text(export.dataset.root / file, file).splitlines()
        kept = [line for line in old_lines if not split_named(line.partition("=")[0])]
        kept[1:1] = [f"{split} = {start or ''}{path}" for split, path in sorted(paths.items())]
        export.write(file, "".join(f"{line}\n" for line in kept))


def _line_start(export: Export, file: str) -> str | None:
    """Return what a list puts before a picture's path in the data set, such as `data/`.

    None if its paths are relative to the list, or are absolute and so lead to the old data set.
    """
    line = peek(export.dataset.root / file).strip().partition("\n")[0].strip().replace("\\", "/")
    image = next((i for i in export.images if i and f"/{line}".endswith(f"/{i}")), None)
    if image is None or _ABSOLUTE.match(line) or line.startswith("./"):
        return None
    return line.removesuffix(image)
