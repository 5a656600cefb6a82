"""A fix never separates copies, and what it writes is checked with the default signal."""

import json

import numpy as np
import pytest

from templateleak_core import audit, load, resplit
from templateleak_core._runtime.messages import silent
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.formats.registry import writer
from templateleak_core.datasets.words import from_files, reading
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.resplitting import resplit as planning
from templateleak_core.leakage.resplitting.checking import source_pages
from templateleak_core.leakage.settings import STRATEGIES, Splitting
from tests.builders import coco, form, text_field, write_coco, write_json, write_pdf
from tests.conftest import REPOSITORY
from tests.similarity.signals.scans import CHANGES, fields, picture

CASES = REPOSITORY / "tests" / "cases"


@pytest.fixture(scope="module")
def augmented(tmp_path_factory):
    """The first three training pictures each have a changed copy in test, with other boxes."""
    folder, rng = tmp_path_factory.mktemp("augmented"), np.random.default_rng(0)
    originals = [picture(rng, 12 + n) for n in range(8)]
    changes = [CHANGES[name] for name in ("mirrored", "blurred", "recompressed")]
    splits = {
        "train": {f"a{n}x.png": originals[n] for n in range(6)},
        "test": {f"b{n}y.png": change(originals[n]) for n, change in enumerate(changes)}
        | {f"b{n}y.png": originals[n] for n in (6, 7)},
    }
    for split, pages in splits.items():
        content = coco({name: form(*rng.choice(600, 9).tolist()) for name in pages})
        write_json(folder / split / "_annotations.coco.json", content)
        for name, image in pages.items():
            image.save(folder / split / name)
    return load(folder, cache=False)


@pytest.mark.slow
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_copies_stay_together_under_a_signal_that_cannot_see_them(strategy, augmented):
    for seed in range(4):
        result = resplit(augmented, strategy=strategy, signal="layout", seed=seed)
        kept = result.pages().query("split != 'dropped'")
        assert result.before.overlap.overlap_pages == 0
        assert kept.groupby(kept["page"].str[1])["split"].nunique().tolist() == [1] * 8


@pytest.mark.slow
def test_copies_share_a_group(augmented):
    result = audit(augmented, signal="layout")
    sources = result.pages()["page"].str[1]
    assert len(set(zip(sources, result.groups(), strict=True))) == len(set(result.groups())) == 8


def test_shifted_forms_are_kept_together_with_no_options(tmp_path):
    result = resplit(load(CASES / "unsplit-shifted-forms"), out=tmp_path / "out")
    assert not audit(load(tmp_path / "out"), signal="aligned").split_pairs["overlap_pages"].any()
    assert result.check.overlap.overlap_pages == 0


@pytest.mark.slow
def test_another_signals_plan_is_checked_with_the_default(tmp_path, run):
    command = ["split", CASES / "unsplit-shifted-forms", "--signal=layout"]
    assert "Once written, it is checked with the default" in " ".join(run(*command)[1].split())
    _, out, err = run(*command, "--out", tmp_path / "a")
    assert "is 0%, by the layout signal. But it still leaks" in " ".join(out.split())
    assert "The export still leaks. By the default signal" in err
    printed = json.loads(run(*command, "--out", tmp_path / "b", "--json")[1])
    assert [printed[key]["overlap"]["fraction"] for key in ("after", "check")] == [0, 1]
    _, out, err = run(*command, "--also=combined", "--out", tmp_path / "c")
    assert "combined, finds no overlap" in " ".join(out.split())
    assert "still leaks" not in out + err


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["filter-test", "prune-train"])
def test_a_match_that_only_the_export_shows_is_removed_too(strategy, tmp_path):
    """The first plan is made blind to one twin, as if the source had not shown it."""
    forms = [
        [text_field(f"f{n}", (x, y, x + w, y + h)) for n, (_, x, y, w, h) in enumerate(boxes)]
        for boxes in (fields(np.random.default_rng(seed)) for seed in range(4))
    ]
    files = {"train/a": [0], "train/b": [1], "test/c": [2, 0, 3]}
    for name, numbers in files.items():
        write_pdf(tmp_path / "set" / f"{name}.pdf", [forms[n] for n in numbers])
    dataset = load(tmp_path / "set")
    strict = Auditor(dataset).audit(audit(dataset).settings)
    strict.clusters.labels[:] = np.arange(len(dataset))
    strict.slices.novel[dataset.split_pages("test")] = True
    blind = planning._plan(strict, Splitting(strategy), [], silent)
    assert "dropped" not in set(blind.pages()["split"])

    result = planning.write_resplit(blind, tmp_path / "out", None, False)
    dropped = result.pages().query("split == 'dropped'")["page"].tolist()
    assert dropped == ["c.pdf#2" if strategy == "filter-test" else "a.pdf#1"]
    assert audit(load(tmp_path / "out")).overlap.overlap_pages == 0
    assert any("A first draft showed further matches" in warning for warning in result.warnings)


@pytest.mark.parametrize("format", [None, "coco"])
def test_written_pages_are_traced_to_their_source(format, tmp_path):
    """Page n has n + 1 boxes. The export drops one page, so later ones get new numbers."""
    pages = [
        [text_field(f"f{k}", (9, 9 * k, 90, 9 * k + 8)) for k in range(n + 1)] for n in range(12)
    ]
    write_pdf(tmp_path / "set" / "train" / "a.pdf", pages[:1])
    write_pdf(tmp_path / "set" / "test" / "b.pdf", pages[1:])
    dataset = load(tmp_path / "set")
    splits = [
        None if count == 3 else dataset.split_name(n) for n, count in enumerate(dataset.box_counts)
    ]
    writer(dataset, format)(export := Export(dataset, splits, tmp_path / "out", silent))
    written = load(tmp_path / "out")
    assert dataset.box_counts[source_pages(export, written)].tolist() == written.box_counts.tolist()


@pytest.mark.slow
def test_the_export_is_not_read_with_ocr_again(tmp_path):
    rng, steps = np.random.default_rng(1), []
    for split, count in (("train", 2), ("test", 1)):
        (tmp_path / "set" / split).mkdir(parents=True)
        for number in range(count):
            picture(rng, 4).save(tmp_path / "set" / split / f"{split}{'x' * number}.png")
    auditor = Auditor(load(tmp_path / "set"))
    planned = planning.plan_resplit(
        auditor, audit(auditor.dataset).settings, Splitting("prune-train")
    )
    from_files._RECENT.clear()
    result = planning.write_resplit(
        planned, tmp_path / "out", None, False, lambda step, _: steps.append(step)
    )
    assert result.after.overlap.test_pages == 1
    assert [step for step in steps if "OCR" in step] == []


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["MAX_OCR_PAGES", "MAX_PICTURES"])
def test_the_export_reads_no_picture_that_its_source_left_out(limit, tmp_path, monkeypatch):
    """The source has eight pictures, and the export is small enough to have its own read."""
    monkeypatch.setattr(reading, "MAX_OCR_PAGES", 7)
    monkeypatch.setattr(reading, limit, 7)
    rng, steps = np.random.default_rng(2), []
    train = {f"old{'x' * n}.png": fields(rng) for n in range(5)}
    test = {"twin.png": train["old.png"], "one.png": fields(rng), "other.png": fields(rng)}
    write_coco(tmp_path / "set", train=train, test=test)
    for split, names in (("train", train), ("test", test)):
        for name in names:
            picture(rng, 4).save(tmp_path / "set" / split / name)
    planned = resplit(load(tmp_path / "set"), strategy="filter-test")
    result = planning.write_resplit(
        planned, tmp_path / "out", None, False, lambda step, _: steps.append(step)
    )
    assert (result.after.overlap.test_pages, result.after.overlap.overlap_pages) == (2, 0)
    assert "the pictures of 7 pages were not read" in result.after.warnings[0]
    assert [step for step in steps if "OCR" in step] == []
