"""Pascal VOC: an XML file for each image."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.exporting.copying import copy_files
from templateleak_core.datasets.exporting.export import Export, SplitPaths, beside
from templateleak_core.datasets.files.folders import (
    by_folder,
    select_by_folder,
    stem,
    suffix,
    with_suffix,
)
from templateleak_core.datasets.files.markup import read_xml
from templateleak_core.datasets.files.text import PAGE_FILE_BYTES
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Format, Reading, Signature
from templateleak_core.datasets.formats.builder import (
    Builder,
    four_numbers,
    from_corners,
    read_each,
)
from templateleak_core.datasets.formats.split_lists import listed_splits
from templateleak_core.datasets.split_names import split_named

_START = re.compile(r"<annotation[\s>]")
_CUSTOM_LIST = re.compile(r"(?i)imagesets/(main/)?[^/_]+$")
_OTHER_TASK = re.compile("(?i)/(layout|segmentation|action)/")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def select(root: Path, files: Sequence[str]) -> list[str]:
    candidates = with_suffix(files, ".xml")
    pages = select_by_folder(root, candidates, _START.search)
    return pages and [*pages, *_list_files(files)]


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    pages = with_suffix(files, ".xml")
    in_lists = listed_splits(root, _list_files(files), [file[:-4] for file in pages], findings)
    splits: dict[str, Sequence[str | None]] = {pages[i]: names for i, names in in_lists.items()}
    for folder, group in by_folder(pages).items():
        builder = Builder(folder, unit="object", named_by_image=True)
        for file, tree in read_each(root, group, _parse, findings):
            for split in splits.get(file) or [None]:
                _add_page(builder, file, tree, split)
        yield builder.reading()


def _list_files(files: Sequence[str]) -> dict[str, str]:
    """Map each list, such as ImageSets/Main/val.txt, to its split."""
    texts = [file for file in with_suffix(files, ".txt") if not _OTHER_TASK.search(file)]
    lists = {file: split for file in texts if (split := split_named(stem(file)))}
    if lists:  # Any other name beside them is a split too, unless it is a class's list.
        folders = {posixpath.dirname(file) for file in lists}
        others = [f for f in texts if f not in lists and posixpath.dirname(f) in folders]
        custom = filter(_CUSTOM_LIST.search, others)
        lists |= {file: stem(file) for file in custom if stem(file).lower() != "trainval"}
    if "train" not in lists.values():  # Only then does trainval count.
        lists |= {file: "train" for file in texts if stem(file).lower() == "trainval"}
    return lists


def _parse(path: Path, file: str) -> Element:
    if (tree := read_xml(path, file, PAGE_FILE_BYTES)).tag != "annotation":
        raise InputError(f"{file}: is not a Pascal VOC annotation.")
    return tree


def _add_page(builder: Builder, file: str, tree: Element, split: str | None) -> None:
    # <filename> goes stale when files are renamed, so the XML file's name wins.
    stated = (tree.findtext("filename") or "").strip()
    name = stated if stem(stated.replace("\\", "/")) == stem(file) else stem(file)
    size = tree.findtext("size/width"), tree.findtext("size/height")
    page = builder.page(name, size, split=split, image=stated or None)
    for number, entry in enumerate(tree.findall("object"), 1):
        corners = [(entry.findtext(f"bndbox/{key}") or "").replace(",", ".") for key in _CORNERS]
        label, text = entry.findtext("name"), entry.findtext("text")
        builder.box(page, number, label, from_corners(four_numbers(corners)), text)


def write(export: Export) -> None:
    export.paths = SplitPaths(export.dataset, export.multi_page_files, valid="val")

    def with_new_name(file: str, pages: list[int], target: Path) -> bool:
        prefix = export.prefixes.get(pages[0], "").encode()  # Word characters: no need to escape.
        if not prefix or suffix(file) != ".xml":
            return False
        content = (export.dataset.root / file).read_bytes()
        target.write_bytes(re.sub(rb"<filename>\s*", lambda tag: tag[0] + prefix, content, count=1))
        return True

    lists = with_suffix(export.sources, ".txt")
    # Without lists, the standard layout gets them. Any other gets a folder for each split.
    standard = {posixpath.basename(folder).lower() for folder in export.files} == {"annotations"}
    in_folders = any(map(export.paths.names_split, set(export.files)))
    if not (lists or (standard and not in_folders)):
        copy_files(export, by_folder=True, rewrite=with_new_name)
        return
    first_list = lists[0] if lists else beside(export.files[0], "ImageSets/Main/train.txt")
    new_paths, lines = copy_files(export, written=lists, rewrite=with_new_name), defaultdict(list)
    export.drop_repeats()
    together = not export.paths.in_split_folder(first_list)
    for page in export.pages:
        xml = next(path for path in new_paths[page] if suffix(path) == ".xml")
        split = export.split(page)
        for name in (
            export.paths.word(split),
            *["trainval"] * (together and split in ("train", "valid")),
        ):
            path = beside(export.paths.page_file(first_list, split), f"{name}.txt")
            lines[path].append(f"{stem(xml)}\n")
    for path, stems in lines.items():
        export.write(path, "".join(stems))


FORMAT = Format("voc", "Pascal VOC", select, read, write, Signature((".xml",), _START.search))
