"""Read split names out of folder and file names."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath

STANDARD_SPLITS = ("train", "valid", "test")
MAX_SPLITS = 32
_OUTPUT = re.compile(r"pred|result|detections|metric|score|stats", re.IGNORECASE)
_SPELLINGS = {
    "train": ("train", "training", "trainset"),
    "valid": ("valid", "val", "validation", "dev", "valset", "validset", "devset"),
    "test": ("test", "testing", "testset"),
}
_SPLIT_OF_WORD = {word: split for split, words in _SPELLINGS.items() for word in words}
_WORD_EDGE = r"(?<=[a-z])(?=[A-Z])"
SPLIT_WORD = re.compile(
    rf"(?:(?<![^\W\d_])|{_WORD_EDGE})(?i:trainval|{'|'.join(_SPLIT_OF_WORD)})"
    rf"(?:(?![^\W\d_])|{_WORD_EDGE})"
)
_FILLER = {"data", "set", "split", "instances", "annotations", "coco", "of", "pdfs", "images"}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(_WORD_EDGE, " ", name).lower())


def split_in(name: str) -> str | None:
    """The split that a word of the name stands for; None if there is none, or more than one."""
    splits = {_SPLIT_OF_WORD[word] for word in _words(name) if word in _SPLIT_OF_WORD}
    return splits.pop() if len(splits) == 1 else None


def split_named(name: str) -> str | None:
    """The split, if the name says nothing else: `TEST` or `training_data`, not `blood-test`."""
    words = [word for word in _words(name) if word not in _FILLER]
    return _SPLIT_OF_WORD.get(words[0]) if len(words) == 1 else None


def split_of_folders(file: str) -> str | None:
    """The split that a file's folders give: plain split names first, innermost first."""
    return _split_of_folder(posixpath.dirname(file))


def split_of_path(file: str) -> str | None:
    """As `split_of_folders`, with the file's own name as the innermost part."""
    path = PurePosixPath(file)
    own = path.name if split_in(path.suffix) else path.stem  # A folder may be named fr.train.
    return _first_split((own, *path.parent.parts[::-1]))


def outer_split(file: str) -> str | None:
    """The outermost folder with a plain split name."""
    return next(filter(None, map(split_named, PurePosixPath(file).parent.parts)), None)


def prefer_outer(files: Sequence[str], splits: Sequence[str | None]) -> list[str | None]:
    """Some tools call every export `train`. Then the folders around the exports tell them apart."""
    if len(set(splits)) == 1 and len(set(outer := list(map(outer_split, files))) - {None}) > 1:
        return outer
    return list(splits)


@lru_cache(maxsize=256)
def split_label(label: str) -> str:
    """Standard splits in their standard spelling. Numbered ones, such as `test2`, stay apart."""
    standard = None if re.search(r"(?<!\d)\d{1,3}$", label) else split_named(label)
    return standard or label


def is_output(file: str) -> bool:
    """Whether its name marks it as something that a model wrote."""
    return _OUTPUT.search(file) is not None


def with_missing_splits(found: Sequence[str], candidates: Sequence[str]) -> list[str]:
    """The recognised files, and also any candidate that stands where a split's file should.

    The second kind is selected so that reading it fails by name, rather than a split going missing.
    """
    if not found:
        return []

    def shape(file: str) -> str:  # Equal for the numbered parts of one export.
        return re.sub(r"\d+", "0", file)

    covered, shapes = {None, *map(split_of_path, found)}, set(map(shape, found))
    return [
        file
        for file in candidates
        if shape(file) in shapes or not (split_of_path(file) in covered or is_output(file))
    ]


@lru_cache(maxsize=4096)
def _split_of_folder(folder: str) -> str | None:
    return _first_split(PurePosixPath(folder).parts[::-1])


def _first_split(names: tuple[str, ...]) -> str | None:
    found = (read(name) for read in (split_named, split_in) for name in names)
    return next(filter(None, found), None)
