"""What is resampled, and how often the intervals cover a known gap."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from templateleak_core._runtime.arrays import offsets_of
from templateleak_core._runtime.messages import silent
from templateleak_core.datasets.dataset import Boxes, Dataset
from templateleak_core.datasets.findings import Findings
from templateleak_core.scoring import intervals
from templateleak_core.scoring.detection.mapping import MappedDetections
from templateleak_core.scoring.detection.task import ScoredBoxes
from templateleak_core.scoring.detection.truth import BoxTruth, Detections
from templateleak_core.scoring.evaluator import estimate_differences
from templateleak_core.scoring.intervals import plan_resampling
from templateleak_core.scoring.result import Slicing


def log_normal(count, spread):
    return np.ceil(10 * np.exp(spread * norm.ppf((np.arange(count) + 0.5) / count))).astype(int)


# Like irs-forms: 22 and 55 groups, 4 of them in both slices, and one with a quarter of its slice.
OVERLAP_SIZES, NOVEL_SIZES, IN_BOTH = log_normal(22, 1.0), np.append(log_normal(54, 0.85), 255), 4


def simulate(rng, copies=1):
    """A detector's run on such groups. Each has a difficulty that all of its boxes share."""
    parts = [rng.permutation(np.tile(sizes, copies)) for sizes in (OVERLAP_SIZES, NOVEL_SIZES)]
    sizes = np.concatenate(parts)
    overlap = np.arange(len(sizes)) < len(parts[0])
    groups = np.arange(len(sizes)) - IN_BOTH * copies * ~overlap
    skill = (rng.normal(size=len(groups))[groups] + np.where(overlap, 1.0, -0.2)).repeat(sizes)

    pages, offsets = np.arange(len(groups)).repeat(sizes), offsets_of(sizes)
    xywh = np.tile([0.0, 0, 20, 20], (len(pages), 1))
    xywh[:, 0] = 50 * (np.arange(len(pages)) - offsets[pages])
    classes, none = (rng.random(len(pages)) < 0.3).astype(int), np.zeros(len(pages), bool)
    quality = 1 / (1 + np.exp(-skill - rng.normal(size=len(pages))))
    moved = xywh + np.outer(12 * (1 - quality) ** 2, [1, 0, 0, 0])
    found = Detections(pages, moved, (quality + rng.random(len(pages))) / 2, classes)

    table = pd.DataFrame({"id": np.arange(len(groups)).astype(str)})
    boxes = Boxes(offsets, xywh, classes, none, np.zeros(0, int), np.zeros((0, 4)))
    dataset = Dataset(None, "", "", (), (), ("a", "b"), {}, table, table, boxes, Findings())
    truth = BoxTruth(
        dataset, "test", np.arange(len(groups)), offsets, ("a", "b"), classes, none, xywh
    )
    model = ScoredBoxes(truth, MappedDetections("", "", 0, 0, (), (), found))
    return model, Slicing(truth, np.arange(len(groups)), overlap, ~overlap, groups), groups


def coverage(runs, seed):
    """The share of intervals that hold the population's gap and inflation, and the group count."""
    rng = np.random.default_rng(seed)
    model, slicing, _ = simulate(rng, 600)
    known = estimate_differences(model, slicing, None, 10_000, None, 0, silent)[:2]
    covered, effective = [], []
    while len(covered) < runs:
        model, slicing, documents = simulate(rng)
        boxes = model.truth.page_counts
        plan = plan_resampling(documents, slicing.clusters, boxes, slicing.overlap, slicing.novel)
        if plan.unit:
            found = estimate_differences(model, slicing, None, 10_000, plan, len(covered), silent)
            covered.append([e.low <= k.value <= e.high for e, k in zip(found, known, strict=False)])
            effective += [plan.overlap_units, plan.novel_units]
    return *np.mean(covered, axis=0), np.mean(effective)


@pytest.mark.slow
def test_intervals_cover_a_known_gap_about_95_percent_of_the_time(monkeypatch):
    monkeypatch.setattr(intervals, "RESAMPLES", 100)
    gap, inflation, groups = coverage(400, seed=0)
    assert groups == pytest.approx(11.5, abs=1.5)
    assert gap == pytest.approx(0.95, abs=0.025)
    # Its interval also allows for the overlap's share of the boxes, which is fixed here.
    assert inflation >= 0.95


def plan(documents, clusters, boxes=None):
    """Both slices are laid out like this, apart from each other."""
    count = len(documents)
    twice = [np.r_[labels, np.array(labels) + count] for labels in (documents, clusters)]
    overlap = np.arange(2 * count) < count
    return plan_resampling(*twice, np.tile(boxes or [1] * count, 2), overlap, ~overlap)


def test_groups_are_linked_by_document_and_by_template():
    pages = np.arange(36)
    linked = plan(pages // 2, np.where(pages % 4 == 2, pages - 1, pages))
    assert (linked.unit, linked.overlap_units, linked.novel_units) == ("group", 9, 9)


def test_with_few_groups_documents_are_resampled_and_with_few_of_those_nothing():
    pages = np.arange(8)
    assert plan(pages, pages).unit == "group"
    assert plan(pages, pages // 2).unit == "document"
    assert plan(pages // 2, pages).unit is None
    assert plan(pages, pages, [1] * 7 + [9]).overlap_units == pytest.approx(16**2 / 88)
