"""Box scores equal pycocotools' on every slice."""

import pytest

from templateleak_core import evaluate, load
from tests.builders import write_json
from tests.scoring.cases import pycocotools_scores, write_case


def scored(folder, results, **options):
    path = write_json(folder / "model.json", results)
    return evaluate(load(folder), path, signal="layout", permutations=5, sweep=(), **options)


def slice_names(result):
    pages = result.audit.pages().query("split == 'test'")
    names = {name: set(pages["page"][pages["slice"] == name]) for name in ("overlap", "novel")}
    return names | {"full": set(pages["page"]), "annotated": names["overlap"] | names["novel"]}


def assert_equal_to_pycocotools(result, content, results, cap=100):
    for name, pages in slice_names(result).items():
        ours = result.models[0].slices[name]
        score, ap50, per_class = pycocotools_scores(content, results, pages, cap)
        assert ours.pages == len(pages) > 0
        assert (ours.score, ours.ap50) == pytest.approx((score, ap50), abs=1e-9)
        assert ours.per_class == pytest.approx(per_class, abs=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_every_slice(seed, tmp_path):
    content, results = write_case(tmp_path, seed, crowd=[0, 0.2][seed % 2])
    scorer = "pycocotools" if seed % 3 == 0 else "fast"
    assert_equal_to_pycocotools(scored(tmp_path, results, scorer=scorer), content, results)


@pytest.mark.parametrize("scorer", ["fast", "pycocotools"])
@pytest.mark.parametrize("cap", [100, 30])
def test_dense_pages_with_and_without_the_cap(cap, scorer, tmp_path):
    content, results = write_case(tmp_path, 1, boxes=330, crowd=0.02, pages=2)
    result = scored(tmp_path, results, max_dets=cap, scorer=scorer)
    assert_equal_to_pycocotools(result, content, results, cap)
    full = result.models[0].slices["full"]
    uncapped = pycocotools_scores(content, results, slice_names(result)["full"], 10_000)[0]
    assert full.score < full.uncapped == pytest.approx(uncapped, abs=1e-9)
    assert f"{uncapped * 100:.1f} uncapped" in result.models[0].warnings[-1]


def test_a_class_missing_from_a_slice_gives_the_gap_over_shared_classes(tmp_path):
    content, results = write_case(tmp_path, 0)
    result = scored(tmp_path, results)
    overlap, novel, annotated = (
        pycocotools_scores(content, results, slice_names(result)[name])
        for name in ("overlap", "novel", "annotated")
    )
    [model] = result.models
    shared = sum(overlap[2][name] - novel[2][name] for name in ("Text", "CheckBox")) / 2
    assert model.slices["overlap"].per_class["Signature"] is None
    assert model.gap.value == pytest.approx(overlap[0] - novel[0])
    assert model.inflation.value == pytest.approx(annotated[0] - novel[0])
    assert model.shared_class_gap.value == pytest.approx(shared)
    assert any("Signature is only in novel" in warning for warning in result.warnings)


@pytest.mark.parametrize("scorer", ["fast", "pycocotools"])
def test_no_predictions_score_zero(scorer, tmp_path):
    write_case(tmp_path, 0)
    [model] = scored(tmp_path, [], scorer=scorer).models
    assert [part.score for part in model.slices.values()] == [0, 0, 0, 0]
    assert "no predictions" in model.warnings[0]


def test_a_slice_with_no_predictions(tmp_path):
    content, results = write_case(tmp_path, 2)
    seen = {image["id"] for image in content["images"] if image["file_name"].startswith("seen")}
    results = [entry for entry in results if entry["image_id"] in seen]
    result = scored(tmp_path, results)
    assert_equal_to_pycocotools(result, content, results)
    assert result.models[0].slices["novel"].score == 0


def test_false_positives_on_empty_pages(tmp_path):
    content, results = write_case(tmp_path, 3)
    blank = {image["id"] for image in content["images"] if image["file_name"].startswith("blank")}
    false = [entry for entry in results if entry["image_id"] in blank]
    empty = scored(tmp_path, results).models[0].empty_pages
    assert (empty.pages, empty.false_positives) == (2, len(false))
    assert empty.confident_false_positives == sum(entry["score"] >= 0.25 for entry in false) > 0
