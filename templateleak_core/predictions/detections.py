"""A detector's boxes, once they are matched to a split's pages and classes."""

from dataclasses import dataclass

from templateleak_core.arrays import Flags, Floats, Ints


@dataclass(frozen=True, eq=False)
class Detections:
    """Predicted boxes in the terms of a `BoxTruth`: its pages, its units and its classes."""

    pages: Ints
    xywh: Floats
    scores: Floats
    classes: Ints

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Ints | Flags | slice) -> "Detections":
        return Detections(self.pages[rows], self.xywh[rows], self.scores[rows], self.classes[rows])
