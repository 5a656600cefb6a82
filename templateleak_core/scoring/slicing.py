"""An audit's slices, as flags over the pages of the split that is scored."""

from dataclasses import dataclass

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core.leakage.auditor import Partition
from templateleak_core.scoring.task import Truth


@dataclass(frozen=True, eq=False)
class Slicing:
    truth: Truth
    clusters: Ints
    """Each page's cluster, or -1 if the signal did not compare it."""
    overlap: Flags
    novel: Flags
    exposure: Ints
    """How many reference pages share each page's template: 0 if only its document is shared."""

    @staticmethod
    def of(truth: Truth, partition: Partition) -> "Slicing":
        roles, _, clusters, slices = partition
        labels = clusters.labels[truth.pages]
        if roles is None or slices is None:
            none = np.zeros(len(truth), bool)
            return Slicing(truth, labels, none, none, np.zeros(len(truth), np.int64))
        exposure = np.append(clusters.count(roles.pages(truth.dataset)[0]), 0)[labels]
        overlap, novel = slices.overlap[truth.pages], slices.novel[truth.pages]
        return Slicing(truth, labels, overlap, novel, exposure)

    @property
    def slices(self) -> dict[str, Flags]:
        everything = np.ones(len(self.truth), bool)
        wholes = {"full": everything, "annotated": self.clusters >= 0}
        return wholes | {"overlap": self.overlap, "novel": self.novel}

    @property
    def empty(self) -> Flags:
        """The pages with no true box or entity, whether or not the signal compared them."""
        return np.asarray(np.diff(self.truth.offsets) == 0)

    @property
    def by_exposure(self) -> dict[str, Flags]:
        many = self.exposure >= 4
        return {"0": self.novel, "1-3": self.overlap & ~many, "4+": self.overlap & many}

    def mixture(self, unseen_share: float) -> Floats | None:
        """Return page weights that make this share of the compared pages novel, if any can."""
        weights = np.zeros(len(self.truth))
        for pages, share in ((self.novel, unseen_share), (self.overlap, 1 - unseen_share)):
            if share and not pages.any():
                return None
            weights[pages] = share / max(pages.sum(), 1)
        return np.asarray(weights / weights.max())
