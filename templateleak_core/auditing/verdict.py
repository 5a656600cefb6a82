"""The paper's decision rule. It judges the split, not whether the score is sound."""

from typing import Literal

from templateleak_core.auditing.permutation import Permutation

Verdict = Literal["refuted", "pending", "inconclusive", "confirmed"]


def verdict(
    permutation: Permutation, gap: float | None = None, scale_gap: float | None = None
) -> Verdict:
    """`gap` is the overlap score minus the novel one; `scale_gap` is G, between two model sizes."""
    if not permutation.above_chance:
        return "refuted"
    if gap is None or scale_gap is None:
        return "pending"
    return "confirmed" if gap >= scale_gap / 2 else "inconclusive"
