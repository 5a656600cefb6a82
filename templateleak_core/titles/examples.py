"""A labelled document as rows of features, ready to train on or to score."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from templateleak_core.arrays import Flags, Ints
from templateleak_core.titles.blocks import Page
from templateleak_core.titles.document import read_document
from templateleak_core.titles.gold import map_gold
from templateleak_core.titles.model import features
from templateleak_core.titles.title import Title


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


def example(labelled: tuple[Path, Sequence[Title]]) -> Example:
    path, gold = labelled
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
