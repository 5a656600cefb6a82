"""The aligned signal, on made-up forms that are shifted, scaled and tilted."""

import numpy as np
import pandas as pd
import pytest

from templateleak_core import audit, load
from templateleak_core.leakage.review.known_groups import pair_scores
from templateleak_core.similarity.matching import alignment
from tests.builders import write_coco
from tests.similarity.signals.scans import fields, scanned, twins

CHANGES = {
    "a few pixels": {"shift": (3, -2), "jitter": 0.5},
    "shifted": {"shift": (-70, 55)},
    "smaller": {"scale": (0.6, 0.6), "shift": (40, 0)},
    "larger": {"scale": (1.2, 1.2)},
    "stretched": {"scale": (1.06, 0.95)},
    "tilted": {"degrees": 3},
    "all at once": {"shift": (20, 30), "scale": (0.85, 0.87), "degrees": -2, "jitter": 0.8},
}


def aligned(folder, **splits):
    return audit(load(write_coco(folder, **splits), cache=False), signal="aligned", cache=False)


@pytest.mark.parametrize("change", CHANGES)
def test_a_scan_with_a_field_added_and_one_missing_finds_its_form(change, tmp_path):
    rng = np.random.default_rng(1)
    train = {f"form{n}": fields(rng) for n in range(30)}
    test = {
        f"scan{n}": scanned(train[f"form{n}"][1:] + fields(rng, 1), rng, **CHANGES[change])
        for n in range(15)
    }
    test |= {f"new{n}": fields(rng) for n in range(15)}
    found = twins(aligned(tmp_path, train=train, test=test))
    assert found == {f"scan{n}": f"form{n}" for n in range(15)}


@pytest.mark.parametrize(("boxes", "matches"), [(1, False), (2, False), (3, False), (5, True)])
def test_a_few_boxes_are_no_evidence(boxes, matches, tmp_path):
    page = fields(np.random.default_rng(0), boxes)
    result = aligned(tmp_path, train={"a": page}, test={"b": page})
    assert (result.overlap.test_pages, result.overlap.overlap_pages) == (1, matches)
    if boxes < 3:
        assert audit(result.dataset, signal="aligned", tau=0.1).overlap.overlap_pages == 0


def test_boxes_pair_one_to_one_and_within_their_class(tmp_path):
    page = fields(np.random.default_rng(0))
    test = {"doubled": page * 2, "relabelled": [(2, *box[1:]) for box in page]}
    result = aligned(tmp_path, train={"a": page}, test=test)
    names = result.dataset.page_table["name"].tolist()
    for name, paired in (("doubled", 20), ("relabelled", 0)):
        pair = names.index("a"), names.index(name)
        comparison = result.signal.compare(result.dataset, result.settings.grouping, *pair)
        assert comparison.first.shared.sum() == comparison.second.shared.sum() == paired


def test_the_overlay_puts_each_box_on_its_partner(tmp_path):
    rng = np.random.default_rng(0)
    page = fields(rng)
    result = aligned(
        tmp_path, train={"a": page}, test={"b": scanned(page, rng, **CHANGES["all at once"])}
    )
    centres = [b[:, :2] + b[:, 2:] / 2 for b in map(result.dataset.page_boxes, (0, 1))]
    for first, second in ((0, 1), (1, 0)):
        transform = result.signal.align(result.dataset, first, second)
        laid = centres[second] @ transform[:2, :2].T + transform[:2, 2]
        assert np.linalg.norm(laid[:, None] - centres[first], axis=2).min(axis=1).max() < 0.005


def many_scans(rng, templates, copies):
    forms = [fields(rng, rng.integers(8, 25)) for _ in range(templates)]
    return {
        f"t{t}x{c}": scanned(form, rng, shift=rng.normal(0, 15, 2), degrees=rng.normal(), jitter=1)
        for t, form in enumerate(forms)
        for c in range(copies)
    }


def test_the_search_finds_what_scoring_every_pair_does(tmp_path):
    pages = many_scans(np.random.default_rng(2), 50, 3)
    result = aligned(tmp_path, train=pages)
    first, second = np.triu_indices(len(pages), 1)
    scores = result.signal.score(result.dataset, result.settings.grouping, first, second)
    backwards = result.signal.score(result.dataset, result.settings.grouping, second, first)
    assert (scores == backwards).all()
    matched, labels = scores >= result.settings.tau, result.clusters.labels
    assert matched.sum() > 140
    assert (labels[first] == labels[second])[matched].all()
    assert len(result.clusters) >= 50


@pytest.mark.slow
def test_tight_groups_of_one_template_are_joined_and_every_test_page_is_direct(tmp_path):
    """Each group has more pages than any page has candidates."""
    rng = np.random.default_rng(3)
    form = fields(rng, 24)
    revised = form[3:] + fields(rng, 2)

    def copies(name, boxes, count):
        return {f"{name}{n}x": scanned(boxes, rng, shift=rng.normal(0, 9, 2)) for n in range(count)}

    result = aligned(tmp_path, train=copies("old", form, 300), test=copies("new", revised, 300))
    assert (len(result.clusters), result.overlap.direct_pages) == (1, 300)


def test_the_order_of_pages_and_of_classes_changes_nothing(tmp_path):
    pages = many_scans(np.random.default_rng(4), 12, 6)
    tables = []
    for folder, names in (("a", list(pages)), ("b", list(pages)[::-1])):
        splits = {
            s: {n: pages[n] for n in names if (n[-1] < "4") == (s == "train")}
            for s in ("train", "test")
        }
        tables.append(aligned(tmp_path / folder, **splits).pages().set_index("page")["similarity"])
    assert tables[0].dropna().to_dict() == tables[1].dropna().to_dict()


def test_the_demos_look_alike_forms_stay_apart(demo, demo_folder):
    """All the demo's forms are rows of wide fields, which overlap on any two forms."""
    truth = pd.read_csv(demo_folder / "templates.csv").set_index("page")["template"].dropna()
    clusters = audit(demo, signal="aligned").pages().set_index("page")["cluster"].dropna()
    templates = pd.factorize(truth[clusters.index])[0]
    precision, recall, _ = pair_scores(clusters.to_numpy(int), templates)
    assert min(precision, recall) > 0.9


def test_a_shift_of_almost_half_a_page_votes_inside_the_table():
    box, classes = np.array([[0.0, 0.0, 0.1, 0.02]]), np.zeros(1, np.int64)
    moved = box + np.nextafter(0.5, 0) * np.array([1, 1, 0, 0])
    # Compiled code checks no bounds, and would write past the table.
    found = alignment._from_votes.py_func(box, classes, moved, classes, 1.0)
    assert found == pytest.approx((1, 0, 0.5, 0, 1, 0.5))
