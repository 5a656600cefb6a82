"""Read split names out of folder and file names."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath

STANDARD_SPLITS = ("train", "valid", "test")
MAX_SPLITS = 32
_MODEL_OUTPUT = re.compile(r"pred|result|detections|metric|score|stats", re.IGNORECASE)
_SPELLINGS = {
    "train": ("train", "training", "trainset"),
    "valid": ("valid", "val", "validation", "dev", "valset", "validset", "devset"),
    "test": ("test", "testing", "testset"),
}
_SPLIT_OF_WORD = {word: split for split, words in _SPELLINGS.items() for word in words}
_CAMEL_CASE_BREAK = r"(?<=[a-z])(?=[A-Z])"
SPLIT_WORD = re.compile(
    rf"(?:(?<![^\W\d_])|{_CAMEL_CASE_BREAK})(?i:trainval|{'|'.join(_SPLIT_OF_WORD)})"
    rf"(?:(?![^\W\d_])|{_CAMEL_CASE_BREAK})"
)
"""Matches a split's word inside a name, such as `Train` in `formsTrain2017`."""
_FILLER = {"data", "set", "split", "instances", "annotations", "coco", "of", "pdfs", "images"}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(_CAMEL_CASE_BREAK, " ", name).lower())


def split_in(name: str) -> str | None:
    """Return the split that any word of the name stands for. None if no split or several do."""
    splits = {_SPLIT_OF_WORD[word] for word in _words(name) if word in _SPLIT_OF_WORD}
    return splits.pop() if len(splits) == 1 else None


def split_named(name: str) -> str | None:
    """Return the split if the name says nothing else: `TEST`, `train_data`, not `blood-test`."""
    words = [word for word in _words(name) if word not in _FILLER]
    return _SPLIT_OF_WORD.get(words[0]) if len(words) == 1 else None


def split_of_folders(file: str) -> str | None:
    """Return the split that a file's folders name. Plain names win, then the innermost folder."""
    return _split_of_folder(posixpath.dirname(file))


def split_of_path(file: str) -> str | None:
    """Return the split that a path names, treating the file's name as the innermost folder."""
    path = PurePosixPath(file)
    name = path.name if split_in(path.suffix) else path.stem  # A folder may be named fr.train.
    return _first_split((name, *path.parent.parts[::-1]))


def split_order(file: str) -> int:
    """A key that sorts paths as train, valid, test, and then those of no split."""
    return (*STANDARD_SPLITS, None).index(split_of_path(file))


def outer_split(file: str) -> str | None:
    """Return the split of the outermost folder that has a plain split name."""
    return next(filter(None, map(split_named, PurePosixPath(file).parent.parts)), None)


def prefer_outer(files: Sequence[str], splits: Sequence[str | None]) -> list[str | None]:
    """Return the files' outer splits instead if `splits` are all equal and the outer ones differ.

    Some tools call every export `train`, and only the folders around the exports tell them apart.
    """
    if len(set(splits)) == 1 and len(set(outer := list(map(outer_split, files))) - {None}) > 1:
        return outer
    return list(splits)


@lru_cache(maxsize=256)
def normalise_split(label: str) -> str:
    """Give a standard split its standard spelling. A numbered one, such as `test2`, is kept."""
    standard = None if re.search(r"(?<!\d)\d{1,3}$", label) else split_named(label)
    return standard or label


def is_model_output(file: str) -> bool:
    """Whether a path's name suggests a model's output, such as predictions or metrics."""
    return _MODEL_OUTPUT.search(file) is not None


def with_missing_splits(found: Sequence[str], candidates: Sequence[str]) -> list[str]:
    """Return the recognised files, and each candidate that lies where a split's file should.

    Such a candidate is probably broken. Selecting it gives an error that names it, where leaving it
    out would silently lose a split.
    """
    if not found:
        return []

    def pattern(file: str) -> str:  # Equal for the numbered parts of one export.
        return re.sub(r"\d+", "0", file)

    covered, patterns = {None, *map(split_of_path, found)}, set(map(pattern, found))
    return [
        file
        for file in candidates
        if pattern(file) in patterns
        or not (split_of_path(file) in covered or is_model_output(file))
    ]


@lru_cache(maxsize=4096)
def _split_of_folder(folder: str) -> str | None:
    return _first_split(PurePosixPath(folder).parts[::-1])


def _first_split(names: tuple[str, ...]) -> str | None:
    found = (read(name) for read in (split_named, split_in) for name in names)
    return next(filter(None, found), None)
