"""The demo's files, and the leak that is planted in them."""

import re
from itertools import combinations

import pandas as pd
import pdfplumber
import pypdfium2 as pdfium
import pytest

from templateleak_core import audit
from templateleak_core.datasets.demo.folder import demo_path, ensure_demo


@pytest.fixture(scope="module")
def truth(demo_folder):
    """Each page's split, text and true template, and whether training has that template."""
    rows = []
    for file in sorted(demo_folder.glob("*/*.pdf")):
        with pdfium.PdfDocument(file) as document:
            for number, page in enumerate(document, 1):
                text, drawn = page.get_textpage().get_text_bounded(), any(page.get_objects())
                rows.append((f"{file.name}#{number}", file.parent.name, text, drawn))
    pages = pd.DataFrame(rows, columns=["page", "split", "text", "drawn"]).set_index("page")
    pages = pages.join(pd.read_csv(demo_folder / "templates.csv", index_col="page"), how="outer")
    trained = pages.loc[pages["split"] == "train", "template"].dropna()
    return pages.assign(trained=pages["template"].isin(trained))


def by_layout(demo, truth, tau):
    """The pages that have fields, as `layout` groups them, beside the truth."""
    pages = audit(demo, signal="layout", tau=tau).pages().dropna(subset="cluster")
    return pages.drop(columns="template").join(truth[["template", "trained"]], "page")


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_every_page_has_a_template_unless_it_is_blank(demo, truth):
    assert truth["split"].value_counts().to_dict() == {"train": 139, "test": 86, "valid": 12}
    assert len(demo) == len(truth)
    assert truth["template"].notna().tolist() == truth["drawn"].tolist()
    assert truth.loc[~truth["drawn"], "split"].tolist().count("test") == 1
    assert set(demo.classes) == {"Text", "CheckBox", "Signature"}
    assert demo.warnings == ()


def test_the_leak_has_large_clusters_instructions_and_forms_seen_only_in_validation(truth):
    test = truth.query("split == 'test'").dropna(subset="template")
    assert (test["trained"].sum(), len(test)) == (57, 85)
    assert truth["template"].value_counts().head(3).tolist() == [11, 8, 5]
    validated = test["template"].isin(truth.query("split == 'valid'")["template"])
    assert (validated & ~test["trained"]).any()
    assert set(test.loc[test["template"].str.endswith("(instructions)"), "trained"]) == {
        True,
        False,
    }


def test_layout_at_a_low_tau_recovers_the_templates_of_the_pages_with_fields(demo, truth):
    pages = by_layout(demo, truth, 0.5)

    def groups(column):
        return {frozenset(rows["page"]) for _, rows in pages.groupby(column)}

    assert groups("cluster") == groups("template")


def test_layout_misses_the_large_revisions_and_still_finds_more_than_chance(demo, truth):
    test = by_layout(demo, truth, 0.8).query("split == 'test'")
    found, missed = test.query("slice == 'overlap'"), test.query("slice == 'novel' and trained")
    assert (len(found), len(missed)) == (40, 8)
    assert found["trained"].all()
    assert (found["similarity"] < 1).sum() > 10
    assert missed["similarity"].between(0.5, 0.79).all()
    assert audit(demo, signal="layout").verdict == "pending"


def test_templates_differ_in_wording_but_some_share_small_print(truth):
    typed = truth[truth["text"] != ""]
    words = {
        page: set(re.findall("[a-z]{3,}", text.lower())) for page, text in typed["text"].items()
    }
    templates, same, different = typed["template"].to_dict(), [], []
    for one, other in combinations(words, 2):
        share = len(words[one] & words[other]) / len(words[one] | words[other])
        (same if templates[one] == templates[other] else different).append(share)
    assert max(different) < 0.45 < 0.6 < min(same)
    assert typed.loc[typed["text"].str.contains("It is an offence"), "template"].nunique() > 3


def test_a_scan_is_one_picture_with_no_text_and_no_fields(demo_folder, truth):
    turned = 0
    for file in demo_folder.glob("*/*-scan.pdf"):
        with pdfplumber.open(file) as document:
            [page] = document.pages
            [picture] = page.images
            assert page.chars == page.annots == []
            assert picture["srcsize"][0] / page.width * 72 == pytest.approx(130, abs=1)
            turned += page.width > page.height
    assert turned == 1
    scans = truth[truth["drawn"] & (truth["text"] == "")]
    counts = scans.value_counts(["split", "trained"]).to_dict()
    assert counts == {("test", True): 4, ("test", False): 1, ("train", True): 1}


def test_no_two_files_are_the_same(demo_folder):
    contents = list(files(demo_folder).values())
    assert len(set(contents)) == len(contents) > 150


def test_it_is_the_same_each_time_and_leaves_an_older_demo_alone(demo_folder):
    older = demo_path().with_name("synthetic-forms-1") / "templates.csv"
    older.parent.mkdir(parents=True)
    older.write_text("page,template\n")
    assert files(ensure_demo()) == files(demo_folder)
    assert older.read_text() == "page,template\n"


def test_the_default_recovers_every_template(demo, demo_folder):
    true = pd.read_csv(demo_folder / "templates.csv").set_index("page")["template"]
    clusters = audit(demo).pages().set_index("page")["cluster"].dropna()
    assert sorted(clusters.index) == sorted(true.index)
    assert pd.factorize(clusters)[0].tolist() == pd.factorize(true[clusters.index])[0].tolist()
