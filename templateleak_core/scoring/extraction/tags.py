"""IOB tags: `B-DATE` begins an entity, `I-DATE` continues it, and `O` is outside any."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from templateleak_core._runtime.arrays import Floats

OUTSIDE = "O"
_TAG = re.compile(r"([BIESLU])[-_](.+)", re.IGNORECASE)


class Span(NamedTuple):
    label: str
    start: int
    end: int
    """One past its last word."""


def is_tag(tag: object) -> bool:
    return isinstance(tag, str) and (tag.upper() == OUTSIDE or bool(_TAG.fullmatch(tag)))


def tag_names(labels: Sequence[str]) -> list[str]:
    return [OUTSIDE, *(f"{prefix}-{label}" for label in labels for prefix in "BI")]


def tags_of(spans: Iterable[Span], length: int) -> list[str]:
    tags = [OUTSIDE] * length
    for label, start, end in spans:
        tags[start:end] = [f"B-{label}"] + [f"I-{label}"] * (end - start - 1)
    return tags


def spans_of(tags: Sequence[str]) -> list[Span]:
    """Strictly: an `I` that follows no `B` of its label is no entity.

    The `E` and `S` of IOBES, and the `L` and `U` of BILOU, end the entity that they are in.
    """
    spans: list[Span] = []
    inside = None
    for place, (prefix, label) in enumerate(map(_parts, tags)):
        if prefix in "BSU":
            spans.append(Span(label, place, place + 1))
        elif prefix in "IEL" and label == inside:
            spans[-1] = spans[-1]._replace(end=place + 1)
        inside = label if prefix == "B" or (prefix == "I" and label == inside) else None
    return spans


def likeliest_tags(log_chances: Floats, names: Sequence[str]) -> list[int]:
    """For (words, tags), the best sequence in which every `I` continues an entity (Viterbi)."""
    parts = list(map(_parts, names))
    steps = np.array(
        [
            [prefix not in "IEL" or (before in "BI" and own == label) for prefix, label in parts]
            for before, own in [*parts, (OUTSIDE, "")]
        ]
    )
    costs = np.where(steps, 0.0, -1e9)
    best, choices = costs[-1], []
    for row in log_chances:
        totals = (best + row)[:, None] + costs[:-1]
        choices.append(totals.argmax(axis=0))
        last, best = best + row, totals.max(axis=0)
    if not choices:
        return []
    path = [int(last.argmax())]
    for choice in reversed(choices[:-1]):
        path.append(int(choice[path[-1]]))
    return path[::-1]


def _parts(tag: str) -> tuple[str, str]:
    found = _TAG.fullmatch(tag)
    return (found[1].upper(), found[2]) if found else (OUTSIDE, "")
