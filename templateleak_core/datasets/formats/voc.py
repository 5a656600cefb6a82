"""Pascal VOC: an XML file for each image."""

import codecs
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

from templateleak_core._runtime.errors import InputError
from templateleak_core.datasets.exporting.carry import carry
from templateleak_core.datasets.exporting.export import Export, SplitPaths, beside, without_repeats
from templateleak_core.datasets.files.folders import (
    by_folder,
    folders_of,
    listed_splits,
    stem,
    suffix,
)
from templateleak_core.datasets.files.text import decode, read_bytes
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Format, Reading
from templateleak_core.datasets.formats.builder import Builder, each_readable, from_corners
from templateleak_core.datasets.split_names import split_named

_DECLARATION = re.compile(r"""^\s*<\?xml(?:[^>]*encoding=["']([\w.-]+)["'])?[^>]*\?>""")
_OWN_LIST = re.compile(r"(?i)imagesets/(main/)?[^/_]+$")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def select(root: Path, files: Sequence[str]) -> list[str]:
    candidates = [file for file in files if suffix(file) == ".xml"]
    pages = folders_of(root, candidates, re.compile(r"<annotation[\s>]").search)
    return pages and [*pages, *_lists(files)]


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    pages = [file for file in files if suffix(file) == ".xml"]
    in_lists = listed_splits(root, _lists(files), [file[:-4] for file in pages], findings)
    splits: dict[str, Sequence[str | None]] = {pages[page]: own for page, own in in_lists.items()}
    for folder, group in by_folder(pages).items():
        builder = Builder(folder, unit="object", named_by_image=True)
        for file, tree in each_readable(group, lambda file: _parse(root, file), findings):
            for split in splits.get(file) or [None]:
                _add_page(builder, file, tree, split)
        yield builder.reading()


def _lists(files: Sequence[str]) -> dict[str, str]:
    """ImageSets/Main/train.txt and its like. trainval counts only where there is no train."""
    texts = [
        file
        for file in files
        if suffix(file) == ".txt" and not re.search("(?i)/(layout|segmentation|action)/", file)
    ]
    lists = {file: split for file in texts if (split := split_named(stem(file)))}
    if lists:  # Any other name beside them is a split too, unless it is a class's list.
        beside = {posixpath.dirname(file) for file in lists}
        others = (f for f in texts if f not in lists and posixpath.dirname(f) in beside)
        lists |= {
            f: stem(f) for f in others if _OWN_LIST.search(f) and stem(f).lower() != "trainval"
        }
    if "train" not in lists.values():
        lists |= {file: "train" for file in texts if stem(file).lower() == "trainval"}
    return lists


def _parse(root: Path, file: str) -> Element:
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import ParseError, fromstring

    try:
        tree = fromstring(_text(read_bytes(root / file, file), file))
    except DefusedXmlException as error:
        raise InputError(f"{file}: declares XML entities, which are never loaded.") from error
    except ParseError as error:
        raise InputError(f"{file}: not valid XML ({error}).") from error
    if tree.tag != "annotation":
        raise InputError(f"{file}: is not a Pascal VOC annotation.")
    return tree


def _text(data: bytes, file: str) -> str:
    """Editors leave the declared encoding as it was, so it counts only if the bytes say nothing."""
    text = decode(data, file)
    declaration = _DECLARATION.match(text)
    if declaration and declaration[1] and data.startswith(b"<?xml") and text.encode() != data:
        try:
            text = data.decode(codecs.lookup(declaration[1]).name)
        except (LookupError, UnicodeError):
            return text[declaration.end() :]
    return _DECLARATION.sub("", text)


def _add_page(builder: Builder, file: str, tree: Element, split: str | None) -> None:
    # <filename> goes stale when files are renamed, so the XML file's own name comes first.
    stated = (tree.findtext("filename") or "").strip()
    own = stated if stem(stated.replace("\\", "/")) == stem(file) else stem(file)
    size = tree.findtext("size/width"), tree.findtext("size/height")
    page = builder.page(own, size, split=split, image=stated or None)
    for number, entry in enumerate(tree.findall("object"), 1):
        corners = [(entry.findtext(f"bndbox/{key}") or "").replace(",", ".") for key in _CORNERS]
        label, text = entry.findtext("name"), entry.findtext("text")
        builder.box(page, number, label, from_corners(corners), text)


def write(export: Export) -> None:
    export.paths = SplitPaths(export.dataset, export.whole_files, valid="val")

    def with_new_name(file: str, pages: list[int], target: Path) -> bool:
        prefix = escape(export.prefixes.get(pages[0], "")).encode()
        if not prefix or suffix(file) != ".xml":
            return False
        content = (export.dataset.root / file).read_bytes()
        target.write_bytes(re.sub(rb"<filename>\s*", lambda tag: tag[0] + prefix, content, count=1))
        return True

    lists = [file for file in export.dataset.origin.files if suffix(file) == ".txt"]
    # Without lists, the standard layout gets them. Any other gets a folder for each split.
    standard = {posixpath.basename(folder).lower() for folder in export.files} == {"annotations"}
    in_folders = any(map(export.paths.has_split, set(export.files)))
    if in_folders or not (lists or standard):
        carry(export, stale=lists, by_folder=True, rewrite=with_new_name)
        return
    home = lists[0] if lists else beside(export.files[0], "ImageSets/Main/train.txt")
    places, lines = carry(export, written=lists, rewrite=with_new_name), defaultdict(list)
    for page in without_repeats(export):
        xml = next(place for place in places[page] if suffix(place) == ".xml")
        split = export.split(page)
        for name in (export.paths.word(split), *["trainval"] * (split in ("train", "valid"))):
            lines[name].append(f"{stem(xml)}\n")
    for name, own in lines.items():
        export.write(beside(home, f"{name}.txt"), "".join(own))


FORMAT = Format("voc", "Pascal VOC", select, read, write)
