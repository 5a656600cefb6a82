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
    """The index one past the span's last word."""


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
    """Read the entities out of tags, strictly: an `I` that follows no `B` of its label is none.

    The `E` and `S` of IOBES, and the `L` and `U` of BILOU, end the entity that they are in.
    """
    spans: list[Span] = []
    inside = None
    for place, (prefix, label) in enumerate(map(_prefix_and_label, tags)):
        if prefix in "BSU":
            spans.append(Span(label, place, place + 1))
        elif prefix in "IEL" and label == inside:
            spans[-1] = spans[-1]._replace(end=place + 1)
        inside = label if prefix == "B" or (prefix == "I" and label == inside) else None
    return spans


def likeliest_tags(log_probabilities: Floats, names: Sequence[str]) -> list[int]:
    """For (words, tags), find the best path in which each `I` continues an entity (Viterbi)."""
    parts = list(map(_prefix_and_label, names))
    allowed = [  # By previous tag and next tag. The last row is for the first word.
        [prefix not in "IEL" or (before in "BI" and previous == label) for prefix, label in parts]
        for before, previous in [*parts, (OUTSIDE, "")]
    ]
    costs = np.where(allowed, 0.0, -1e9)
    best, choices = costs[-1], []
    for row in log_probabilities:
        totals = (best + row)[:, None] + costs[:-1]
        choices.append(totals.argmax(axis=0))
        last, best = best + row, totals.max(axis=0)
    if not choices:
        return []
    path = [int(last.argmax())]
    for choice in reversed(choices[:-1]):
        path.append(int(choice[path[-1]]))
    return path[::-1]


def _prefix_and_label(tag: str) -> tuple[str, str]:
    found = _TAG.fullmatch(tag)
    return (found[1].upper(), found[2]) if found else (OUTSIDE, "")
