"""Read split names out of folder and file names."""

import re
from pathlib import PurePosixPath

STANDARD_SPLITS = ("train", "valid", "test")
_SPELLINGS = {
    "train": ("train", "training", "trainset"),
    "valid": ("valid", "val", "validation", "dev", "valset", "validset", "devset"),
    "test": ("test", "testing", "testset"),
}
_SPLIT_OF_WORD = {word: split for split, words in _SPELLINGS.items() for word in words}
_FILLER = {"data", "set", "split", "instances", "annotations", "coco", "of", "pdfs", "images"}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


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
    return _first_split(PurePosixPath(file).parent.parts[::-1])


def split_of_path(file: str) -> str | None:
    """As `split_of_folders`, with the file's own name as the innermost part."""
    path = PurePosixPath(file)
    return _first_split((path.stem, *path.parent.parts[::-1]))


def _first_split(names: tuple[str, ...]) -> str | None:
    found = (read(name) for read in (split_named, split_in) for name in names)
    return next(filter(None, found), None)
