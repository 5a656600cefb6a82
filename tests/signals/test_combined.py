import numpy as np
import pytest

from templateleak_core import audit, load
from templateleak_core.cli.main import main
from templateleak_core.signals.aligned import Geometry
from tests.builders import write_coco
from tests.signals.scans import CHANGES, fields, lines, picture, scanned, twins, worded


def test_each_pair_is_judged_by_what_it_has(tmp_path):
    rng = np.random.default_rng(0)
    texts, boxes = {}, {}
    for name in ("scan", "translated", "reset", "relative", "copy"):
        texts[f"of-{name}"], boxes[f"of-{name}"] = lines(rng, 20), fields(rng)
    texts |= {"scan": texts["of-scan"], "reset": texts["of-reset"]}
    texts |= {name: lines(rng, 20) for name in ("translated", "relative", "copy")}
    boxes["scan"] = scanned(boxes["of-scan"], rng, shift=(20, 9), degrees=1, jitter=1)
    boxes["translated"] = boxes["of-translated"]
    boxes["relative"] = boxes["of-relative"][2:] + fields(rng, 2)
    page = picture(rng, 12)
    page.save(tmp_path / "of-copy.png")
    CHANGES["mirrored"](page).save(tmp_path / "copy.png")
    splits = {
        split: {name: own for name, own in texts.items() if name.startswith("of-") == wanted}
        for split, wanted in (("train", True), ("test", False))
    }
    dataset = worded(tmp_path, splits, boxes)
    assert "relative" in twins(audit(dataset, signal="aligned"))
    assert twins(audit(dataset, signal="combined")) == {
        name: f"of-{name}" for name in ("scan", "translated", "reset", "copy")
    }


def test_plain_lines_that_coincide_do_not_outweigh_other_wording(tmp_path):
    rng, column = np.random.default_rng(0), [(0, 60, 40 + 25 * n, 500, 14) for n in range(20)]
    splits = {"train": {"a": lines(rng, 20)}, "test": {"b": lines(rng, 20)}}
    dataset = worded(tmp_path, splits, {"a": column, "b": column})
    assert twins(audit(dataset, signal="aligned")) == {"b": "a"}
    assert twins(audit(dataset, signal="combined")) == {}


@pytest.fixture
def scans(tmp_path):
    rng = np.random.default_rng(0)
    train = {f"form{n}": fields(rng) for n in range(8)}
    test = {f"scan{n}": scanned(train[f"form{n}"], rng, shift=(25, 15), jitter=1) for n in range(3)}
    return write_coco(tmp_path, train=train, test=test | {"new": fields(rng)})


def test_with_boxes_alone_it_is_the_aligned_signal(scans):
    dataset = load(scans)
    combined, aligned = (audit(dataset, signal=name) for name in ("combined", "aligned"))
    assert combined.clusters.labels.tolist() == aligned.clusters.labels.tolist()
    assert combined.overlap.overlap_pages == 3


def test_the_command_line_says_when_layout_misses_them(scans, capsys):
    assert main(["audit", str(scans)]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert printed.startswith("None of the 4")
    assert "3 of 4 test pages (75%). Run again with --signal combined." in printed
    assert main(["audit", str(scans), "--json"]) == 0
    assert "--signal combined" in capsys.readouterr().err
    assert main(["audit", str(scans), "--signal", "aligned"]) == 0
    assert "--signal" not in "".join(capsys.readouterr())


def test_features_are_cached_unless_that_is_off(scans, home, monkeypatch):
    wanted = audit(load(scans, cache=False), signal="combined", cache=False).to_dict()
    assert not list(home.iterdir())
    audit(load(scans), signal="combined")
    monkeypatch.delattr(Geometry, "extract")
    assert audit(load(scans), signal="combined").to_dict() == wanted
