"""One label conflict, and the kinds that there are."""

from dataclasses import dataclass

MISSING_BOX, EXTRA_BOX, OTHER_CLASS = "missing_box", "extra_box", "other_class"
MISSING_FIELD, FIELD_DIFFERS = "missing_field", "field_differs"
Box = tuple[float, float, float, float]
"""Left, top, width and height, in fractions of a page."""


@dataclass(frozen=True)
class Conflict:
    page: int
    """The page that looks wrong."""
    kind: str
    label: str
    """The box's class, or the field's name."""
    siblings: tuple[int, ...]
    """The pages that disagree with it, the most alike first."""
    certainty: float
    """From 0 to 1. It orders the conflicts, and is not a probability."""
    found: str = ""
    """The page's own class or value, if it has one."""
    expected: str = ""
    """The siblings' class or value, if they have one."""
    box: Box | None = None
    """Where on the page the box is, or should be."""
    sibling_boxes: tuple[Box | None, ...] = ()
    """The same place on the first few siblings."""

    @property
    def is_about_a_box(self) -> bool:
        return self.kind in (MISSING_BOX, EXTRA_BOX, OTHER_CLASS)


def certainty(against: int, agreeing: int = 0) -> float:
    """Return Laplace's estimate that one more sibling would disagree with the page too."""
    return (against + 1) / (against + agreeing + 2)
