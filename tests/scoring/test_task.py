"""What every task has to keep to."""

import pytest

from templateleak_core.scoring.detection.task import BoxScore


@pytest.mark.parametrize("score", [-0.1, 4.7])
def test_a_score_outside_0_to_1_is_refused(score):
    with pytest.raises(ValueError, match="from 0"):
        BoxScore(pages=1, score=score, per_class={}, boxes=1, ap50=None, uncapped=None)
