"""Average precision over many blocks of detections, against COCO's steps written in NumPy."""

import numpy as np
import pytest

from templateleak_core.scoring.detection.curves import LEVELS, RECALLS, Curves


def plain_precision(weights, true, ignored, n_true):
    counted = (weights > 0) & ~ignored
    found, seen = np.cumsum((weights * true)[counted]), np.cumsum(weights[counted])
    beyond = np.append(np.maximum.accumulate((found / seen)[::-1])[::-1], 0)
    return beyond[np.searchsorted(found / n_true, RECALLS)].mean()


@pytest.mark.parametrize("seed", range(12))
def test_blocks_give_what_every_row_gives(seed):
    rng, sizes = np.random.default_rng(seed), [0, 1, 64, 700, 30_000]
    offsets, levels = np.cumsum([0, *sizes]), np.arange(LEVELS)
    pages = rng.integers(200, size=offsets[-1], dtype=np.int32)
    # Precision falls, stays level or rises down the ranking.
    chance = np.concatenate([np.linspace(0.9 - 0.4 * (seed % 3), 0.5, size) for size in sizes])
    true = rng.random((len(pages), 1)) < chance[:, None] * (1 - levels / 9)
    ignored = ~true & (rng.random(true.shape) < 0.1 * (seed % 2))
    masks = (true @ (1 << levels) | ignored @ (1 << LEVELS + levels)).astype(np.int32)
    weights = rng.poisson(1, 200) * (rng.random(200) if seed >= 6 else 1.0)
    parts = [slice(start, start + size) for start, size in zip(offsets, sizes, strict=False)]
    # With a multiple of 100, whole weights land exactly on the recall steps.
    n_true = np.array([(weights[pages[p]] @ true[p, 0] // 100 + 1) * 100 for p in parts])
    wanted = [
        [plain_precision(weights[pages[p]], true[p, k], ignored[p, k], n) for k in levels]
        for p, n in zip(parts, n_true, strict=True)
    ]
    found = Curves.of(offsets, pages, masks).precision(weights, n_true)
    np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-12)
