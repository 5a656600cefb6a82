"""Gaps, rankings, verdicts and balancing, on models whose scores are known."""

import json

import numpy as np
import pytest

from templateleak_core import InputError, evaluate, load
from templateleak_core.ui.cli.main import main
from tests.builders import coco, form, write_coco, write_json
from tests.scoring.cases import perfect

SEEN = {f"seen{n}x.png": form(n, 100 + n) for n in range(30)}
NEW = {f"new{n}x.png": form(200 + n, 300 + n) for n in range(10)}
TEST = coco(SEEN | NEW)


@pytest.fixture
def folder(tmp_path):
    """Far more overlap than chance: seen0 has four twins in training, and the rest have one."""
    train = {f"twin{n}x.png": boxes for n, boxes in enumerate(SEEN.values())}
    train |= {f"copy{n}x.png": SEEN["seen0x.png"] for n in range(3)}
    train |= {f"other{n}x.png": form(400 + n) for n in range(150)}
    return write_coco(tmp_path / "set", train=train, test=SEEN | NEW)


@pytest.fixture
def model(tmp_path):
    """Writes a model that is right on this many seen and new pages, and silent elsewhere."""

    def write(name, seen, new):
        names = [*list(SEEN)[:seen], *list(NEW)[:new]]
        return write_json(tmp_path / f"{name}.json", perfect(TEST, names))

    return write


def recall_score(share):
    """AP at a precision of 1: the share of COCO's 101 recall steps that are reached."""
    return (int(share * 100 + 1e-9) + 1) / 101


def test_gap_exposure_and_the_expected_score(folder, model):
    [found] = evaluate(load(folder), model("a", 30, 5), signal="layout", unseen_share=0.5).models
    assert found.gap.value == pytest.approx(1 - recall_score(0.5))
    assert found.gap.low < found.gap.value < found.gap.high
    assert {name: part.pages for name, part in found.by_exposure.items()} == {
        "0": 10,
        "1-3": 29,
        "4+": 1,
    }
    assert found.expected == pytest.approx(recall_score(0.75), abs=0.01)


def test_the_ranking_can_change_on_novel_pages(folder, model):
    result = evaluate(
        load(folder), [model("memory", 30, 1), model("skill", 15, 5)], signal="layout"
    )
    assert (result.ranking("full"), result.ranking_changes) == (["memory", "skill"], True)
    assert result.scale_gap == pytest.approx(recall_score(31 / 40) - recall_score(0.5))
    assert result.verdict == "confirmed"


@pytest.mark.parametrize(
    ("scale_gap", "verdict"), [(None, "pending"), (0.3, "confirmed"), (0.5, "inconclusive")]
)
def test_a_typed_g_completes_the_verdict(scale_gap, verdict, folder, model):
    assert (
        evaluate(load(folder), model("a", 30, 8), signal="layout", scale_gap=scale_gap).verdict
        == verdict
    )


def test_balancing_removes_a_gap_that_only_difficulty_makes(tmp_path):
    def page(number, busy):
        return form(*range(number * 12, number * 12 + (10 if busy else 2)))

    seen = {f"seen{n}x.png": page(n, n < 8) for n in range(32)}
    new = {f"new{n}x.png": page(32 + n, n < 24) for n in range(32)}
    write_coco(tmp_path / "set", train={f"t{k}": v for k, v in seen.items()}, test=seen | new)
    easy = [name for name, boxes in (seen | new).items() if len(boxes) == 2]
    path = write_json(tmp_path / "easy.json", perfect(coco(seen | new), easy))
    result = evaluate(load(tmp_path / "set"), path, signal="layout")
    assert result.models[0].gap.value > 0.3
    assert result.models[0].balanced_gap.value == pytest.approx(0, abs=0.011)

    counts = [np.array([len(boxes) for boxes in pages.values()]) for pages in (seen, new)]
    pooled = np.sqrt((counts[0].var(ddof=1) + counts[1].var(ddof=1)) / 2)
    fields = result.to_dict()["confounds"][0]
    assert (fields["overlap"], fields["novel"], fields["d"]) == pytest.approx((4, 8, -4 / pooled))


@pytest.mark.parametrize(
    ("splits", "scores"),
    [
        ({"test": {"a": form(1)}}, [1, 1, None, None]),
        ({"train": {"t": form(1)}, "test": {"a": form(1)}}, [1, 1, 1, None]),
        ({"train": {"t": form(2)}, "test": {"a": form(1)}}, [1, 1, None, 1]),
        ({"train": {"t": form(2)}, "test": {"a": []}}, [None] * 4),
    ],
)
def test_a_slice_with_no_truth_has_no_score(splits, scores, tmp_path, capsys):
    folder = write_coco(tmp_path / "set", **splits)
    path = write_json(tmp_path / "a.json", perfect(coco({"a": form(1)})))
    assert main(["evaluate", str(folder), "--signal=layout", "--predictions", str(path)]) == 0
    capsys.readouterr()
    assert (
        main(["evaluate", str(folder), "--signal=layout", "--predictions", str(path), "--json"])
        == 0
    )
    [model] = json.loads(capsys.readouterr().out)["models"]
    assert [part["score"] for part in model["slices"].values()] == scores
    assert model["gap"] == {"value": None, "low": None, "high": None}


@pytest.mark.slow
def test_the_command_prints_what_the_function_returns(folder, model, capsys):
    paths = [model("large", 30, 5), model("small", 20, 5)]
    assert (
        main(
            [
                "evaluate",
                str(folder),
                "--signal=layout",
                "--predictions",
                *map(str, paths),
                "--json",
            ]
        )
        == 0
    )
    printed = json.loads(capsys.readouterr().out)
    assert printed == evaluate(load(folder), paths, signal="layout").to_dict()
    assert (printed["schema"], printed["metric"]) == (1, "map")
    assert [entry["name"] for entry in printed["models"]] == ["large", "small"]


@pytest.mark.parametrize(
    "options",
    [
        {"max_dets": 0},
        {"scorer": "other"},
        {"scale_gap": 8.7},
        {"unseen_share": 30},
        {"match_pages": "size"},
        {"class_map": {0: "Table"}},
        {"predictions": []},
        {"predictions": [{"image_id": 1}]},
    ],
)
def test_bad_options_are_refused(options, folder, model):
    with pytest.raises(InputError):
        evaluate(load(folder), **{"predictions": model("a", 1, 1)} | options)
