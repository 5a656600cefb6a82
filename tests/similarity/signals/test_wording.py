"""The wording signal on made-up paperwork, against the generator's truth and against all pairs."""

from random import Random

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from benchmarks import paperwork
from templateleak_core import audit, load
from templateleak_core.leakage.review.known_groups import pair_scores
from templateleak_core.reports.pictures.pair import PairView
from templateleak_core.similarity.signals.fixed_wording import FixedWording
from templateleak_core.similarity.signals.wording import SIGNAL
from tests.builders import write_json


def loaded(folder, **pages):
    """Load pages that are lists of (text, box), the first in train and the others in test."""
    first, *others = pages
    for split, names in (("train", [first]), ("test", others)):
        size = {"width": 2 * paperwork.WIDTH, "height": 2 * paperwork.HEIGHT}
        images = [{"id": n, "file_name": name, **size} for n, name in enumerate(names)]
        lines = [(n, *line) for n, name in enumerate(names) for line in pages[name]]
        boxes = [
            {"id": k, "image_id": n, "category_id": 1, "bbox": box, "text": text}
            for k, (n, text, box) in enumerate(lines, 1)
        ]
        content = {
            "images": images,
            "annotations": boxes,
            "categories": [{"id": 1, "name": "text"}],
        }
        write_json(folder / f"{split}.json", content)
    return load(folder, cache=False)


def similarity(dataset):
    return FixedWording.of(dataset).score(np.array([0]), np.array([1]))[0]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_it_recovers_templates_that_share_labels_and_small_print(seed, tmp_path):
    truth = paperwork.write_paperwork(tmp_path, 120, 30, seed, small_print_lines=12)
    dataset = load(tmp_path, cache=False)
    templates = dataset.page_table["name"].map(truth).to_numpy()
    for signal in ("wording", "combined"):
        precision, recall, _ = pair_scores(audit(dataset, signal=signal).clusters.labels, templates)
        assert (precision, recall) == (1, 1)


@pytest.mark.slow
def test_the_index_gives_the_clusters_of_all_pairs_and_scores_are_symmetric(tmp_path):
    paperwork.write_paperwork(tmp_path, 150, 50, seed=5)
    dataset = load(tmp_path, cache=False)
    first, second = np.indices((len(dataset),) * 2).reshape(2, -1)
    scores = FixedWording.of(dataset).score(first, second).reshape(len(dataset), -1)
    assert (scores == scores.T).all() and (scores.diagonal() == 1).all()
    wanted = connected_components(scores >= SIGNAL.default_tau)[1]
    assert audit(dataset, signal="wording").clusters.labels.tolist() == wanted.tolist()


def warped(lines, move):
    """Move each line's box through a map of points, such as a camera's."""
    found = []
    for text, (x, y, width, height) in lines:
        (left, top), (right, bottom) = move(x, y + height / 2), move(x + width, y + height / 2)
        found.append((text, [left, (top + bottom - height) / 2, right - left, height]))
    return found


MOVES = {
    "scaled": lambda x, y: (1.8 * x, 1.8 * y),
    "stretched": lambda x, y: (1.3 * x, y),
    "tilted": lambda x, y: (200 + x - 0.1 * y, y + 0.1 * x),
    "photographed": lambda x, y: (600 + (x - 425) / (1 + y / 8000), 50 + y / (1 + y / 8000)),
}


@pytest.mark.parametrize("move", MOVES)
def test_two_pages_alone_match_with_other_values_and_a_longer_table(move, tmp_path):
    rng = Random(1)
    (template,) = paperwork.make_templates(1, rng)
    one, two = (paperwork.scanned(paperwork.fill_in(template, rng), rng) for _ in range(2))
    assert similarity(loaded(tmp_path, one=one, two=warped(two, MOVES[move]))) > SIGNAL.default_tau


def test_two_forms_alone_do_not_match_by_their_small_print(tmp_path):
    rng = Random(1)
    templates = paperwork.make_templates(2, rng, small_print_lines=25)
    assert templates[0].small_print == templates[1].small_print
    one, two = (paperwork.scanned(paperwork.fill_in(form, rng), rng) for form in templates)
    assert 0.1 < similarity(loaded(tmp_path, one=one, two=two)) < 0.45


def test_the_same_words_in_other_places_do_not_match(tmp_path):
    rng = Random(1)
    (template,) = paperwork.make_templates(1, rng, small_print_lines=0)
    one = paperwork.scanned(paperwork.fill_in(template, rng), rng)
    two = [(text, [rng.uniform(0, 700), rng.uniform(0, 900), *box[2:]]) for text, box in one]
    assert similarity(loaded(tmp_path, one=one, two=two)) < 0.2


def test_a_pair_marks_the_fixed_words_and_aligns_them(tmp_path):
    rng = Random(1)
    (template,) = paperwork.make_templates(1, rng, small_print_lines=0)
    one, two = (paperwork.scanned(paperwork.fill_in(template, rng), rng) for _ in range(2))
    result = audit(dataset := loaded(tmp_path, one=one, two=warped(two, MOVES["scaled"])))
    comparison = result.signal.compare(dataset, result.settings.grouping, 0, 1)
    printed = (*template.heading, *template.labels, *template.columns, *template.totals)
    fixed = {word for text, _, _ in printed for word in text.split()}
    shared = set(" ".join(comparison.texts).split())
    assert shared <= fixed and len(shared) > 0.9 * len(fixed)
    a, b = (side.shared_words[0, :2] for side in (comparison.first, comparison.second))
    assert (result.signal.align(dataset, 0, 1) @ [*b, 1])[:2] == pytest.approx(a, abs=0.005)
    assert PairView(result, 0, 1).side_by_side().count("shared-words") == 2
