"""Training and scoring the title classifier."""

import json
from itertools import permutations
from random import Random

import numpy as np
import pytest
from rapidfuzz.distance import Indel
from sklearn.metrics import f1_score

from templateleak_core.datasets.dataset import Title
from templateleak_core.titles.examples import example, generated_example
from templateleak_core.titles.fitting import fit, folds_of, score, segment_scores
from templateleak_core.titles.groups import GROUPS, PAPER_GROUPS
from templateleak_core.titles.model import read_model
from templateleak_core.titles.scores import pair_up
from templateleak_core.titles.truth import bookmarks
from tests.titles.cases import SUBHEADING, Paper, write_collection

NAMES = ["1. General information", "2. Net asset value", "3. Risks of the fund", "4. Taxation"]


def write_manual(path):
    paper = Paper(path)
    for place, name in enumerate(NAMES):
        paper.section(name)
        paper.canvas.bookmarkPage(name)
        paper.canvas.addOutlineEntry(name[3:], name, level=place % 2)
        paper.section("A lesser heading", font=SUBHEADING)
        paper.new_page()
    return paper.save()


@pytest.fixture(scope="module")
def examples():
    return [generated_example(number) for number in range(6)]


def test_gold_is_mapped_through_its_mistakes(tmp_path):
    gold = [
        Title("4. Taxation", 1),
        Title("1.Gen eral  informa tion", 1),
        Title("asset value", 2),
        Title("3. Risks of the fund", 4),
        lost := Title("Liquidation", 2),
    ]
    manual = example(write_manual(tmp_path / "manual.pdf"), gold)
    lines = (line for page in manual.pages for block in page.blocks for line in block.lines)
    texts = np.array([segment.text for line in lines for segment in line.segments])
    assert texts[manual.labels].tolist() == NAMES
    assert [title.page for title in manual.gold[:4]] == [4, 1, 2, 3]
    assert manual.unmapped == [lost]


@pytest.mark.slow
def test_bookmarks_are_gold(tmp_path, run):
    for name in "ab":
        path = write_manual(tmp_path / "manuals" / f"{name}.pdf")
    assert bookmarks(path) == [Title(name[3:], k + 1, k % 2 + 1) for k, name in enumerate(NAMES)]
    plain = Paper(path.with_name("plain.pdf"))
    plain.section("No bookmark")
    plain.save()
    model = tmp_path / "model.json"
    status, _, errors = run("train-titles", path.parent, "--preset", "paper", "--out", model)
    assert status == 0 and "no bookmarks: plain.pdf" in errors and "2 documents" in errors
    found = json.loads(run("titles", path, "--model", model, "--json")[1])
    assert [title["text"] for title in found] == NAMES


def test_titles_are_paired_as_well_as_any_order_could():
    rng = Random(0)
    for _ in range(200):
        a, b = (["".join(rng.choices("ab", [9, 1], k=10)) for _ in range(4)] for _ in range(2))
        best = max(
            sum(Indel.normalized_similarity(x, y) > 0.85 for x, y in zip(a, order, strict=True))
            for order in permutations(b)
        )
        assert len(pair_up(a, b)) == best
    assert pair_up(["a" * 17 + "bbb"], ["a" * 17 + "ccc"]) == []  # Exactly 0.85.


def test_macro_f1_is_scikit_learn_s(examples):
    model = fit(examples[:2], PAPER_GROUPS)
    expected = f1_score(examples[2].labels, segment_scores(model, examples[2]) > 0, average="macro")
    assert 0.5 < expected < 1
    assert score(model, examples[2]).macro_f1 == pytest.approx(expected)


@pytest.mark.parametrize("group", GROUPS)
def test_each_group_has_features_and_can_be_switched_off(examples, group):
    def groups_in(wanted):
        return {name.partition(":")[0] for name in fit(examples, wanted).weights}

    other = "B" if group != "B" else "P"
    assert groups_in([group, other]) == {group, other}
    assert groups_in([other]) == {other}


def test_font_sizes_fall_into_twelve_bins_of_like_frequency(tmp_path):
    paper = Paper(tmp_path / "sizes.pdf")
    for size in range(24):
        paper.y = 300
        for line in range(4):
            paper.line(f"{'ab'[size % 2] * (size + 1)} {'x' * line}", ("Helvetica", 6 + size / 2))
        paper.new_page()
    model = fit([example(paper.save(), [Title("bbbb", 4)])], ["FS"])
    assert (
        np.bincount(np.searchsorted(model.size_edges, 6 + np.arange(24) / 2)).tolist() == [2] * 12
    )


def test_folds_keep_units_whole_and_hold_every_document_once():
    rng = Random(1)
    for seed in range(50):
        units = {document: rng.randrange(8) for document in range(rng.randint(1, 30))}
        folds = folds_of(units, 5, seed)
        assert sorted(document for fold in folds for document in fold) == list(units)
        assert sum(len({units[k] for k in fold}) for fold in folds) == len(set(units.values()))
        assert all(folds)


@pytest.mark.slow
def test_the_command_trains_validates_and_ablates(tmp_path, run):
    write_collection(folder := tmp_path / "funds", templates=2, shared=2)
    gold = folder / "test" / "annots" / "fund-0c.pdf.fintoc4.json"
    gold.write_text(json.dumps([*json.loads(gold.read_text()), {"text": "Zzyzx", "page": 2}]))
    options = ["--preset", "paper", "--without", "ftu,ChN2", "--folds", 3, "--ablation"]
    status, out, errors = run(
        "train-titles", folder, *options, "--out", tmp_path / "m.json", "--json"
    )
    found, kept = json.loads(out), [name for name in PAPER_GROUPS if name not in ("FTU", "ChN2")]
    assert status == 0 and "Trained on 4 documents" in errors
    assert list(read_model(tmp_path / "m.json").groups) == list(found["ablation"]) == kept
    assert (found["by_document"]["units"], found["by_template"]["units"]) == (7, 3)
    assert found["by_document"]["title_f1"] > found["by_template"]["title_f1"]
    assert found["unmapped"] == [{"file": "test/pdf/fund-0c.pdf", "page": 2, "text": "Zzyzx"}]
    assert "fund-0c.pdf, page 2: Zzyzx" in run("train-titles", folder, "--generated", 2)[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--without", "font"], "no feature group font"),
        (["--folds", 1], "at least 2"),
        ([], "no PDFs"),
    ],
)
def test_bad_options_are_refused(graded, run, options, cause):
    status, _, errors = run("train-titles", graded, *options)
    assert status == 2 and cause in errors
