"""Let a page's siblings vote on each box that the page has, lacks or classes differently.

A sibling that differs from the page at a box votes against it, and one that is like it there
defends it. So a field that is empty on several pages is no conflict.
"""

from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.conflicts.conflict import EXTRA_BOX, MISSING_BOX, OTHER_CLASS
from templateleak_core.leakage.conflicts.pairing import (
    ALONE,
    PAIRED,
    RECLASSED,
    counterpart,
    ends_a_table,
    move_boxes,
    pair_boxes,
)
from templateleak_core.similarity.signals.aligned import Geometry

DEFENDERS_ALLOWED = 0.07
"""The share of a page's siblings that may have its fault too."""
_COMPARABLE, _FEWEST_PAIRS = 0.6, 3
"""A sibling votes if this share of the emptier page's boxes, and so many, lie in place."""
_EDITION_SHARE, _EDITION_BOXES = 0.2, 4
"""A page with more boxes than this added and removed, beside any sibling, is an edition."""
_TRIED_FIRST = 3
_DEFENDER_VOTES = 8
"""It takes more than so many siblings against a page to outvote one that is like it."""
_COPIED_BOX = 0.004
"""Boxes that agree to within this share of the page were copied, and not drawn again."""
_FLIP = np.array([[-1.0, 0, 1], [0, 1, 0], [0, 0, 1]])
"""Augmentation flips pages left to right, and a form is often nearly the same both ways."""


class Sibling(NamedTuple):
    """A sibling's boxes, moved onto the page, and how they pair with the page's."""

    page: int
    transform: Floats
    """The 3 × 3 map from fractions of the sibling to those of the page."""
    boxes: Floats
    classes: Ints
    page_states: Ints
    states: Ints
    partners: Ints

    def from_page(self, corners: Floats) -> Floats:
        """Return the place on the sibling that a box marks on the page."""
        back = np.asarray(np.linalg.inv(self.transform), np.float64)
        return np.asarray(move_boxes(corners[None], back)[0])

    @property
    def in_place(self) -> int:
        return int(np.count_nonzero(self.states <= RECLASSED))

    @property
    def differences(self) -> int:
        return int(np.count_nonzero(self.page_states) + np.count_nonzero(self.states > RECLASSED))


@dataclass
class Suspect:
    """A box that at least one sibling disagrees about."""

    kind: str
    corners: Floats
    label: int
    """The class that the page gives the box, or that the siblings do if the page lacks it."""
    page_box: int = -1
    against: list[tuple[Sibling, int]] = field(default_factory=list)
    """The siblings that vote against the page, each with its box there, or -1."""
    defenders: int = 0
    abstentions: int = 0

    @property
    def is_outvoted(self) -> bool:
        return len(self.against) > _DEFENDER_VOTES * self.defenders + self.abstentions / 2


class Ballot(NamedTuple):
    voters: int
    suspects: list[Suspect]


class BoxVoting:
    def __init__(self, dataset: Dataset, geometry: Geometry, originals: Ints) -> None:
        """`originals` has one number for all copies of a page."""
        self._dataset, self._geometry, self._originals = dataset, geometry, originals

    def vote(self, page: int, candidates: list[int]) -> Ballot:
        """Return the boxes that the candidates vote against. Give the likeliest siblings first."""
        page_boxes, classes = self._boxes(page)
        allowed = int(DEFENDERS_ALLOWED * len(candidates))
        compared = (self._compare(page, page_boxes, classes, other) for other in candidates)
        siblings = (s for s in compared if s and not self._is_augmented(page, page_boxes, s))
        voters = sorted(islice(siblings, _TRIED_FIRST), key=lambda sibling: sibling.differences)
        if not voters or _is_an_edition(voters[0]):
            return Ballot(len(voters), [])
        suspects, count = _suspects(page_boxes, classes, voters), 0
        for count, sibling in enumerate(chain(voters, siblings), 1):
            for suspect in suspects:
                _cast(suspect, sibling, page_boxes, classes)
            suspects = [suspect for suspect in suspects if suspect.defenders <= allowed]
            if not suspects and count >= len(voters):
                break
        for suspect in suspects:
            suspect.against.sort(key=lambda vote: vote[0].differences)
        upheld = (suspect for suspect in suspects if suspect.is_outvoted)
        return Ballot(count, [s for s in upheld if not _in_growing_table(s, page_boxes, classes)])

    def _is_augmented(self, page: int, page_boxes: Floats, sibling: Sibling) -> bool:
        """Whether the sibling is a copy with the very same boxes, and so with the same faults."""
        if self._originals[sibling.page] != self._originals[page] or sibling.differences:
            return False
        return bool(abs(sibling.boxes[sibling.partners] - page_boxes).max() < _COPIED_BOX)

    def _boxes(self, page: int) -> tuple[Floats, Ints]:
        corners = self._dataset.page_boxes(page)
        corners[:, 2:] += corners[:, :2]
        return corners, self._dataset.boxes.classes[self._dataset.boxes.rows(page)].astype(np.int64)

    def _compare(self, page: int, page_boxes: Floats, classes: Ints, other: int) -> Sibling | None:
        """Pair the boxes as they lie, aligned or flipped. Return None if too few are in place."""
        boxes, other_classes = self._boxes(other)

        def moved_by(transform: Floats) -> Sibling:
            moved = move_boxes(boxes, transform)
            pairing = pair_boxes(page_boxes, classes, moved, other_classes)
            return Sibling(other, transform, moved, other_classes, *pairing)

        if not (fewer := min(len(page_boxes), len(boxes))):
            return None
        found = moved_by(np.eye(3))
        if found.differences and fewer >= _FEWEST_PAIRS:
            aligned = moved_by(np.ascontiguousarray(self._geometry.alignment(page, other)[0]))
            found = max(aligned, found, moved_by(_FLIP), key=lambda sibling: sibling.in_place)
        needed = min(max(_COMPARABLE * fewer, _FEWEST_PAIRS), fewer)
        return found if found.in_place >= needed else None


def _is_an_edition(nearest: Sibling) -> bool:
    extra, missing = (np.count_nonzero(s == ALONE) for s in (nearest.page_states, nearest.states))
    most = max(_EDITION_BOXES, _EDITION_SHARE * len(nearest.states))
    return bool(min(extra, missing) > 1 and extra + missing > most)


def _suspects(page_boxes: Floats, classes: Ints, nearest: list[Sibling]) -> list[Suspect]:
    found: dict[tuple[str, int], Suspect] = {}
    for sibling in nearest:
        for kind, state in ((EXTRA_BOX, ALONE), (OTHER_CLASS, RECLASSED)):
            for box in np.flatnonzero(sibling.page_states == state).tolist():
                found[kind, box] = Suspect(kind, page_boxes[box], int(classes[box]), box)
        earlier = [suspect for suspect in found.values() if suspect.kind == MISSING_BOX]
        seen = {counterpart(s.corners, s.label, sibling.boxes, sibling.classes) for s in earlier}
        for box in set(np.flatnonzero(sibling.states == ALONE).tolist()) - seen:
            if _is_on_page(corners := sibling.boxes[box]):
                found[MISSING_BOX, len(found)] = Suspect(
                    MISSING_BOX, corners, int(sibling.classes[box])
                )
    return list(found.values())


def _is_on_page(corners: Floats) -> bool:
    """A scan may be cut short, and then it rightly lacks the boxes beyond its edge."""
    return bool(
        np.prod(np.diff(corners.clip(0, 1).reshape(2, 2), axis=0))
        > 0.7 * np.prod(corners[2:] - corners[:2])
    )


def _cast(suspect: Suspect, sibling: Sibling, page_boxes: Floats, classes: Ints) -> None:
    if suspect.kind == MISSING_BOX:
        box = counterpart(suspect.corners, suspect.label, sibling.boxes, sibling.classes)
        elsewhere = np.flatnonzero((sibling.classes == suspect.label) & (sibling.states == ALONE))
        if box < 0 and len(elsewhere) and suspect.label not in classes:
            box = int(elsewhere[0])  # The page lacks the class altogether, wherever it belongs.
        against = box >= 0 and sibling.states[box] == ALONE
        defends = (
            box < 0 and not (sibling.states[sibling.classes == suspect.label] > RECLASSED).any()
        )
    else:
        state = sibling.page_states[suspect.page_box]
        against = state == (ALONE if suspect.kind == EXTRA_BOX else RECLASSED)
        box, defends = int(sibling.partners[suspect.page_box]), state == PAIRED
        if against and suspect.kind == EXTRA_BOX:
            against, box = _is_on_page(sibling.from_page(suspect.corners)), -1
    if against:
        suspect.against.append((sibling, box))
    elif defends:
        suspect.defenders += 1
    else:
        suspect.abstentions += 1


def _in_growing_table(suspect: Suspect, page_boxes: Floats, classes: Ints) -> bool:
    """Whether the page's table may just be longer or shorter than its siblings'."""
    nearest, box = suspect.against[0]
    if suspect.kind == EXTRA_BOX:
        return ends_a_table(page_boxes, classes, nearest.page_states, suspect.page_box)[0]
    if suspect.kind == OTHER_CLASS:
        return False
    ends, has_row = ends_a_table(nearest.boxes, nearest.classes, nearest.states, box)
    # A list of one column has no rows to go by, but its length then varies among the siblings.
    lacking = [
        ((s.states == ALONE) & (s.classes == suspect.label)).sum() for s, _ in suspect.against
    ]
    return bool(ends and (has_row or np.mean(np.array(lacking) > 1) > 1 / 3))
