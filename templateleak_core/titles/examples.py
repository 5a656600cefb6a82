"""A labelled document as rows of features, ready to train on or to score."""

import tempfile
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from templateleak_core.arrays import Flags, Ints
from templateleak_core.dataset import Title
from templateleak_core.titles.blocks import Page
from templateleak_core.titles.document import read_document
from templateleak_core.titles.gold import map_gold
from templateleak_core.titles.model import features


@dataclass(frozen=True, eq=False)
class Example:
    """Segment i has the features `names[columns[offsets[i]:offsets[i + 1]]]`."""

    pages: list[Page]
    names: list[str]
    offsets: Ints
    columns: Ints
    labels: Flags
    gold: list[Title]
    unmapped: list[Title]


def generated_example(number: int) -> Example:
    """Each has a design of its own. English and French alternate."""
    from templateleak_core.titles.prospectuses.design import design
    from templateleak_core.titles.prospectuses.writing import prospectus

    content, titles = prospectus(design(number, ("en", "fr")[number % 2]), number)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "prospectus.pdf")).write_bytes(content)
        return example(path, titles)


def example(path: Path, gold: Sequence[Title]) -> Example:
    with read_document(path) as document:
        pages, profile = list(document.pages()), document.profile
    mapped, index = map_gold(pages, gold), dict[str, int]()
    offsets, columns = [0], array("i")
    for own in chain.from_iterable(features(page, profile) for page in pages):
        columns.extend([index.setdefault(name, len(index)) for name in own])
        offsets.append(len(columns))
    labels = np.concatenate([np.zeros(0, bool), *mapped.labels])
    return Example(
        pages,
        list(index),
        np.array(offsets),
        np.array(columns, np.int32),
        labels,
        mapped.titles,
        mapped.unmapped,
    )
