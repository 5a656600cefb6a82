"""What templates are called, and how users' names and notes follow their pages."""

import shutil

import pytest

from templateleak_core import InputError, audit, load, templates
from templateleak_core._runtime.workspace import execute
from templateleak_core.leakage.browsing import find_clusters
from templateleak_core.leakage.corrections import save_correction
from templateleak_core.leakage.templates.people import without_people
from templateleak_core.leakage.templates.saved import save_text
from tests.builders import form, write_coco
from tests.leakage.templates.cases import PEOPLE, sheet, small_print, write_office, write_sheets


def names(dataset, **options):
    return audit(dataset, **options).pages().set_index("page")["template"]


def give(dataset, page, kind, text, **options):
    result = audit(dataset, **options)
    cluster = result.pages().set_index("page")["cluster"][page]
    save_text(dataset, result.clusters.members(cluster), kind, text, "")


@pytest.fixture
def office(tmp_path):
    return load(write_office(tmp_path / "office"))


def test_a_template_is_named_after_its_business_or_its_form(office):
    assert names(office)[["A0x.png", "B0x.png", "F0x.png", "F2x.png"]].tolist() == [
        "Acme Tools Ltd",
        "Borealis Foods GmbH",
        "Form 77: Application for a Permit (2019)",
        "Form 77: Application for a Permit (2024)",
    ]


@pytest.mark.parametrize(
    "people", [PEOPLE[:4], PEOPLE[:1], PEOPLE[:1] * 4], ids=["several", "one", "one customer"]
)
@pytest.mark.parametrize(
    "head",
    [
        ["{}", "Account Statement"],
        ["Statement for {}"],
        ["INVOICE", "Bill to:", "{}"],
        ["INVOICE", "Customer: {}"],
        ["Mr {}", "14 Mill Street"],
        ["Dear {},"],
        ["{}", "14 Mill Street", "Monthly Statement"],
        ["Payslip {}"],
        ["{}'s Payslip"],
        ["{} Invoice"],
        ["{}: account review"],
        ["{}, Acme Widgets Ltd"],
    ],
    ids=" / ".join,
)
def test_a_person_never_names_a_template(tmp_path, head, people):
    pages = {
        f"p{n}x.png": sheet([line.format(person) for line in head], small_print(0), n)
        for n, person in enumerate(people)
    }
    found = " ".join(names(load(write_sheets(tmp_path, train=pages)))).casefold()
    assert found and [word for word in " ".join(people).casefold().split() if word in found] == []


@pytest.mark.parametrize(
    "line",
    [
        "John Lewis Ltd",
        "Victoria University",
        "TEO HENG STATIONERY & BOOKS",
        "Bill of Lading",
        "Travel Expense Claim",
    ],
)
def test_a_firm_or_a_title_is_not_taken_for_a_person(line):
    assert without_people(line, frozenset()) == line


def test_a_later_page_takes_the_new_name_of_its_first(tmp_path):
    pages = {}
    for n in range(3):
        pages[f"bill{n}x_page1.png"] = sheet(["Acme Tools Ltd"], small_print(1), n)
        pages[f"bill{n}x_page2.png"] = sheet(["continued"], small_print(2), n + 3, spacing=30)
    dataset = load(write_sheets(tmp_path, train=pages))
    assert names(dataset)["bill0x_page2.png"] == "Acme Tools Ltd, page 2"
    give(dataset, "bill0x_page1.png", "name", "Ours")
    assert names(dataset)["bill0x_page2.png"] == "Ours, page 2"


def test_pages_with_no_words_are_named_by_their_boxes_and_no_two_alike(tmp_path):
    pages = {"a.png": form(1, 2), "b.png": form(7, 9), "c.png": form(7, 9), "blank.png": []}
    found = names(load(write_coco(tmp_path, train=pages)), signal="layout")
    assert found.fillna("").tolist() == ["Layout of 2 Text #2", *["Layout of 2 Text"] * 2, ""]


def test_a_name_and_a_note_follow_the_pages_to_another_signal_and_folder(office, tmp_path):
    give(office, "A0x.png", "name", "  Our   supplier ")
    give(office, "A0x.png", "note", "Ask about the new logo")
    moved = load(shutil.move(office.root, tmp_path / "moved"))
    for options in ({}, {"tau": 0.7}, {"signal": "text"}):
        table = templates(moved, **options).table().set_index("template")
        assert table.loc["Our supplier", ["pages", "note"]].tolist() == [
            6,
            "Ask about the new logo",
        ]
    give(moved, "A5x.png", "name", "")
    assert names(moved)["A0x.png"] == "Acme Tools Ltd"


def test_parts_keep_a_name_and_joined_templates_keep_both(graded):
    dataset, pair = load(graded), ["old2.png", "new2.png"]
    give(dataset, "old2.png", "name", "Lease", signal="layout")
    assert names(dataset, signal="layout", tau=1)[pair].tolist() == ["Lease", "Lease #2"]
    give(dataset, "new2.png", "name", "Deed", signal="layout", tau=1)
    assert set(names(dataset, signal="layout")[pair]) == {"Lease / Deed"}


@pytest.mark.parametrize("kind", ["name", "note"])
def test_joined_templates_get_their_own_texts_back_when_they_part(office, kind):
    def texts():
        result = audit(office)
        saved, clusters = result.templates.saved(kind), result.pages().set_index("page")["cluster"]
        return [saved.get(clusters[page]) for page in ("A0x.png", "B0x.png", "F0x.png")]

    def merge(*pages):
        save_correction(office, *map(office.page_table["name"].tolist().index, pages), "")

    for page, text in (("A0x.png", "Tools"), ("B0x.png", "Food"), ("F0x.png", "Permit")):
        give(office, page, kind, text)
    merge("A0x.png", "B0x.png")
    both, separator = texts()[0], " / " if kind == "name" else "\n"
    assert both == f"Tools{separator}Food"
    for text in ("Suppliers", "", "Vendors"):
        give(office, "B0x.png", kind, text)
        assert texts() == [text or both, text or both, "Permit"]
    merge("A0x.png", "F0x.png")
    assert texts() == [f"Vendors{separator}Permit"] * 3
    execute("DELETE FROM corrections")
    assert texts() == ["Tools", "Food", "Permit"]


def test_a_page_that_is_split_off_loses_the_name(office):
    give(office, "A0x.png", "name", "Ours")
    save_correction(office, office.page_table["name"].tolist().index("A1x.png"), None, "")
    assert names(office)[["A0x.png", "A1x.png"]].tolist() == ["Ours", "Acme Tools Ltd"]


def test_too_long_a_name_is_refused_and_the_old_one_stays(office):
    give(office, "A0x.png", "name", "Ours")
    with pytest.raises(InputError, match="120 characters"):
        give(office, "A0x.png", "name", "x" * 121)
    assert names(office)["A0x.png"] == "Ours"


def test_search_finds_names_first_and_then_notes_and_words(office):
    give(office, "B0x.png", "name", "Permit office")
    give(office, "A0x.png", "note", "Needs a permit")
    give(office, "F0x.png", "name", "Old")
    give(office, "F2x.png", "name", "New")
    result = audit(office)

    def found(text):
        return result.templates.names().iloc[find_clusters(result, search=text)].tolist()

    assert found("PERMIT")[:2] == ["Permit office", "Acme Tools Ltd"]
    assert len(found("PERMIT")) == 4
    assert found("cheque") == ["Old"]
