"""FinTOC data sets, the headings signal, and title F1 by slice."""

import json
import shutil
from itertools import combinations

import numpy as np
import pytest
from PIL import Image

from templateleak_core import InputError, audit, evaluate, load, report, resplit
from templateleak_core._runtime.messages import silent
from templateleak_core.datasets.dataset import Title
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.corrections import save_correction
from templateleak_core.leakage.review.sampling import build_frame
from templateleak_core.reports.pictures.pair import PairView
from templateleak_core.titles.truth import listed_titles
from templateleak_core.titles.wordings import wordings
from tests.builders import write_json
from tests.titles.cases import Paper, write_collection


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("funds")
    return folder, write_collection(folder)


@pytest.fixture
def funds(written, tmp_path):
    return shutil.copytree(written[0], tmp_path / "funds")


def groups(labels):
    return {frozenset(k for k in labels if labels[k] == label) for label in labels.values()}


def clusters(result):
    by_document = result.pages().groupby("document")["cluster"]
    assert (by_document.nunique() <= 1).all()
    return by_document.first().dropna().to_dict()


@pytest.mark.slow
@pytest.mark.parametrize("gold", [True, False])
def test_headings_recover_the_templates(tmp_path, gold):
    known = write_collection(tmp_path, gold=gold, templates=10, shared=6)
    result = audit(dataset := load(tmp_path), signal="headings")
    assert dataset.format == ("fintoc" if gold else "pdf")
    assert groups(clusters(result)) == groups(known)
    tested = result.pages().query("split == 'test'")
    assert result.overlap.overlap_pages == (tested["document"].map(known) < 6).sum()
    assert result.permutation.null_mean > 0.5


@pytest.mark.slow
def test_similarity_is_the_jaccard_of_the_outlines_shown(funds):
    result = audit(dataset := load(funds), signal="headings")
    for a, b in combinations(dataset.file_starts[:-1].tolist(), 2):
        how = dataset, result.settings.grouping
        found = result.signal.compare(*how, a, b + 1)
        first, second = ({h.wording for h in e.outline} - {""} for e in (found.first, found.second))
        expected = len(first & second) / len(first | second)
        assert result.signal.score(*how, np.array([a]), np.array([b])) == pytest.approx(expected)
        assert found.similarity == pytest.approx(expected)


def test_numbering_dates_and_names_are_ignored():
    def wordings_of(name, manager, *texts):
        titles = [Title(name, 1), *(Title(text, 2) for text in texts)]
        prose = [f"All of the assets are held by {manager} for the fund, under the global rules."]
        return wordings(titles, [name, "\n".join([*texts, *prose])])

    first = wordings_of(
        "Blue River Fund",
        "Orvalle Global",
        *("1. Risks of Blue River Fund", "2.3 Results at 31 March 2021", "IV. About Orvalle"),
        "Article 3: Résultats au 1er août 2020",
    )
    second = wordings_of(
        "TAMARISK",
        "Keswood",
        *("A. RISKS OF TAMARISK", "Results at June 30, 1999", "(a) About Keswood"),
        "Résultats au 12/05/2018",
    )
    assert first == second == ["", "risks of", "results at", "about", "résultats au"]


def test_defined_terms_and_opening_headings_are_not_names():
    texts = [
        "Summary",
        "Risk Factors",
        "Depositary",
        "Duties of the Management Company",
        "Taxation",
    ]
    prose = (
        "It is run by the Management Company, and its assets are held by the Depositary.\n"
        "For more on this, see Risk Factors and the section on Taxation.\n"
    )
    titles = [Title(text, 1 + place // 3) for place, text in enumerate(texts)]
    assert wordings(titles, [prose * 9, prose]) == [text.lower() for text in texts]


def test_long_dates_and_a_firm_that_only_starts_sentences_are_ignored():
    texts = ["Term from Monday 5 May 2025", "Term from 1st of June 2020", "Duties of Acme Ltd"]
    pages = ["", "ACME LTD shall pay the rent when it falls due."]
    assert wordings([Title(text, 2) for text in texts], pages) == ["term from"] * 2 + ["duties of"]


@pytest.mark.slow
def test_predictions_go_by_their_folders_and_no_stray_title_is_free(funds, tmp_path):
    for file in [*funds.glob("test/*/fund-[01]c*"), *funds.glob("train/*/fund-2a*")]:
        language = "fr" if "1c" in file.name else "en"
        target = file.parent.parent / language / file.parent.name / f"same{file.name[7:]}"
        target.parent.mkdir(parents=True, exist_ok=True)
        file.rename(target)
    found = shutil.copytree(funds, tmp_path / "found", ignore=shutil.ignore_patterns("pdf"))
    (model,) = evaluate(load(funds), found, signal="headings").models
    assert model.slices["full"].score == 1
    file = found / "test" / "annots" / "fund-4a.pdf.fintoc4.json"
    write_json(file, [*json.loads(file.read_text()), {"text": "Stray", "page": 99}])
    full = evaluate(load(funds), found, signal="headings").models[0].slices["full"]
    assert full.precision == pytest.approx(full.entities / (full.entities + 1))


@pytest.mark.slow
def test_documents_that_cannot_be_compared_are_named(funds):
    shutil.rmtree(funds / "train" / "annots")
    Image.new("RGB", (600, 800), "white").save(funds / "test" / "pdf" / "scan.pdf")
    paper = Paper(funds / "test" / "pdf" / "letter.pdf")
    paper.section("Notice")
    paper.save()
    result = audit(load(funds), signal="headings")
    assert "compared by the titles detected" in result.warnings[0]
    assert "scan.pdf: has no text that could be read" in result.warnings[1]
    assert "under 3 headings beside names and dates: test/pdf/letter.pdf" in result.warnings[2]
    assert result.pages().set_index("page")["slice"]["scan.pdf#1"] == "empty"


@pytest.mark.slow
def test_a_pair_shows_both_outlines_as_text(funds):
    for name in ("train/annots/fund-0a", "test/annots/fund-0c"):
        file = funds / f"{name}.pdf.fintoc4.json"
        write_json(file, [*json.loads(file.read_text()), {"text": "<b>Fees</b> due", "page": 3}])
    result = audit(dataset := load(funds), signal="headings")
    first, second = (
        dataset.file_starts[dataset.files.index(f"{name}.pdf")]
        for name in ("train/pdf/fund-0a", "test/pdf/fund-0c")
    )
    html = PairView(result, first, second).side_by_side()
    assert html.count("&lt;b&gt;Fees&lt;/b&gt; due") == 2 and "<b>Fees" not in html


@pytest.mark.slow
def test_review_and_corrections_take_whole_documents(funds, written):
    result = audit(dataset := load(funds), signal="headings")
    frame = build_frame(Auditor(dataset), result.settings, silent)
    assert [dataset.page_name(page) for page in frame.pages] == [
        f"fund-{name}.pdf#1" for name in ("0c", "1c", "2c", "4a")
    ]
    assert all(dataset.page_name(frame.references[k]).endswith("#1") for k in frame.partners[:3])
    save_correction(dataset, int(frame.pages[0]) + 2, None, "tester")
    assert groups(clusters(audit(dataset, signal="headings"))) == groups(
        written[1] | {"fund-0c.pdf": -1}
    )


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["resplit", "filter-test", "prune-train"])
def test_a_fix_keeps_each_list_with_its_pdf(funds, tmp_path, strategy):
    def titles(dataset):
        return {
            dataset.files[k].split("/")[-1]: found for k, found in listed_titles(dataset).items()
        }

    resplit(before := load(funds), signal="headings", strategy=strategy, out=tmp_path / "clean")
    after = load(tmp_path / "clean")
    assert (after.format, after.warnings) == ("fintoc", ())
    assert audit(after, signal="headings").overlap.overlap_pages == 0
    assert (
        len(titles(after)) == len(after.files) == {"resplit": 12, "filter-test": 9}.get(strategy, 6)
    )
    assert titles(after).items() <= titles(before).items()


@pytest.mark.slow
def test_a_private_report_quotes_no_heading(funds, tmp_path):
    report(result := audit(load(funds), signal="headings"), tmp_path / "open.html")
    report(result, tmp_path / "private.html", private=True)
    opened, private = ((tmp_path / f"{n}.html").read_text("utf-8") for n in ("open", "private"))
    assert 'class="entry shared"' in opened and "fund-0" in opened
    assert 'class="entry' not in private and "fund-0" not in private


def test_bad_lists_are_warned_of_and_the_rest_loads(funds):
    lists = funds / "test" / "annots"
    (lists / "fund-0c.pdf.fintoc4.json").write_text('[{"text": "Fees"}]')
    (lists / "fund-1c.pdf.fintoc4.json").write_text('[{"text": "Fees", "page": "900"}]')
    (lists / "fund-2c.pdf.fintoc4.json").unlink()
    dataset = load(funds)
    assert len(dataset.files) == 12 and len(listed_titles(dataset)) == 10
    for warning, part in zip(
        dataset.warnings, ("entry 1", "outside pages", "fund-2c"), strict=True
    ):
        assert part in warning


@pytest.mark.slow
def test_title_f1_by_slice_counts_close_titles_as_right(funds, tmp_path):
    """Every title of the shared templates has a slip, and every other one of the rest is missed."""
    for file in (funds / "test" / "annots").iterdir():
        true = json.loads(file.read_text())
        found = [t | {"text": t["text"].upper() + "s" * (len(t["text"]) > 25)} for t in true]
        if "4a" in file.name:
            found, total = true[::2], len(true)
            expected = 2 * len(found) / (len(found) + total)
        write_json(tmp_path / "found" / file.name.replace(".pdf.fintoc4", ""), found)
    result = evaluate(load(funds), tmp_path / "found", signal="headings", lookup=True)
    model, lookup = result.models
    assert result.to_dict()["metric"] == "f1" and not model.scored.predictions.warnings
    assert model.slices["overlap"].score == 1
    assert model.slices["novel"].score == pytest.approx(expected)
    assert lookup.slices["overlap"].score > lookup.slices["novel"].score


@pytest.mark.slow
def test_the_detector_s_predictions_are_written_and_scored(funds, tmp_path, run):
    out = tmp_path / "titles.jsonl"
    assert run("predict", funds, "--model", "titles", "--out", out)[0] == 0
    assert evaluate(load(funds), out, signal="headings").models[0].slices["full"].score > 0.85
    (tags := tmp_path / "tags.jsonl").write_text('{"page": "fund-0c.pdf#1", "tags": ["O"]}')
    with pytest.raises(InputError, match="lists titles"):
        evaluate(load(funds), tags, signal="headings")
