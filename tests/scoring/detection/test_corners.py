"""A `bbox` of corners scores as it should, and a `bbox` of sizes is never taken for corners."""

from random import Random

import pytest

from templateleak_core import evaluate, load
from tests.builders import SIDE, coco, write_json
from tests.scoring.cases import perfect, pycocotools_scores, write_case

READ, DOUBTED = "was read as corners", "may hold corners"


def as_corners(results):
    boxes = (entry["bbox"] for entry in results)
    return [
        entry | {"bbox": [x, y, x + width, y + height]}
        for entry, (x, y, width, height) in zip(results, boxes, strict=True)
    ]


def score(folder, results):
    file = write_json(folder / "model.json", results)
    [model] = evaluate(load(folder / "set"), file, signal="layout", permutations=1).models
    return model.slices["full"].score, " ".join(model.warnings)


def expected(content, results):
    names = [image["file_name"] for image in content["images"]]
    return pytest.approx(pycocotools_scores(content, results, names)[0])


@pytest.fixture
def tables(tmp_path):
    """One large box near each page's top left, so that its sizes could be corners too."""
    rng = Random(0)
    boxes = (
        (0, *rng.sample(range(40, 120), 2), *rng.sample(range(200, 400), 2)) for _ in range(60)
    )
    content = coco({f"{number}.png": [box] for number, box in enumerate(boxes)})
    for entry in content["annotations"]:
        entry |= {"area": entry["bbox"][2] * entry["bbox"][3], "iscrowd": 0}
    write_json(tmp_path / "set/test.json", content)
    write_json(tmp_path / "set/train.json", coco({"t.png": [(0, 1, 1, 9, 9)]}))
    return content


@pytest.mark.parametrize("seed", range(4))
def test_an_imperfect_models_corners_score_as_its_sizes_do(seed, tmp_path):
    content, results = write_case(tmp_path / "set", seed)
    value, warnings = score(tmp_path, as_corners(results))
    assert (value, READ in warnings) == (expected(content, results), True)
    value, warnings = score(tmp_path, results)
    assert (value, "corners" in warnings) == (expected(content, results), False)


def test_corners_in_a_whole_coco_file_of_another_size(tmp_path):
    content, results = write_case(tmp_path / "set", 0)
    doubled = [entry | {"bbox": [2 * value for value in entry["bbox"]]} for entry in results]
    images = [image | {"width": 2 * SIDE, "height": 2 * SIDE} for image in content["images"]]
    whole = content | {"images": images, "annotations": as_corners(doubled)}
    assert score(tmp_path, whole)[0] == expected(content, results)


def test_large_boxes_are_told_apart_both_ways(tables, tmp_path):
    assert score(tmp_path, perfect(tables)) == (1, "")
    value, warnings = score(tmp_path, as_corners(perfect(tables)))
    assert (value, READ in warnings) == (1, True)


@pytest.mark.parametrize("noise", [0.05, 0.3])
@pytest.mark.parametrize("growth", [0.6, 1, 1.15, 1.3, 1.5, 2])
@pytest.mark.parametrize("centred", [False, True])
def test_a_weak_models_sizes_stay_sizes(centred, growth, noise, tables, tmp_path):
    """Boxes that are drawn too large would fit better as corners."""
    rng, results = Random(1), perfect(tables)
    for entry in results:
        x, y, *sizes = entry["bbox"]
        width, height = (size * growth * rng.uniform(1 - noise, 1 + noise) for size in sizes)
        if centred:
            x, y = max(x - (width - sizes[0]) / 2, 0), max(y - (height - sizes[1]) / 2, 0)
        entry["bbox"] = [x, y, width, height]
    value, warnings = score(tmp_path, results)
    assert (value, READ in warnings) == (expected(tables, results), False)


def test_corners_that_fit_nothing_are_named_as_a_cause(tmp_path):
    content, results = write_case(tmp_path / "set", 0)
    rng = Random(0)
    guesses = [e | {"bbox": [*rng.sample(range(600), 2), *e["bbox"][2:]]} for e in results]
    value, warnings = score(tmp_path, as_corners(guesses))
    assert (value, DOUBTED in warnings) == (expected(content, as_corners(guesses)), True)
    assert "corners" not in score(tmp_path, guesses)[1]
