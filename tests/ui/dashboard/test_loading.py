"""Getting data in, including data that is odd, wrong or not allowed."""

import os
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.builders import coco, form, write_coco, write_json
from tests.ui.dashboard.driver import (
    SCREENS,
    choose,
    go_to,
    lead,
    load_path,
    server,
    settle,
    tour,
    visit,
)


@pytest.fixture
def folder(tmp_path):
    train = {"a_1.png": form(1, 2), "a_2.png": form(3)}
    return write_coco(tmp_path / "forms", train=train, test={"b_1.png": form(1, 2)})


def test_upload_a_folder_then_reopen_it_from_the_recent_list(tab, url, folder):
    visit(tab, f"{url}/load")
    tab.get_by_role("tab", name="Upload").click()
    tab.locator(".st-key-uploaded_folder input[type=file]").set_input_files(folder)
    expect(tab.locator(".st-key-uploaded_folder")).to_contain_text("json")
    settle(tab)
    tab.get_by_role("button", name="Load the upload").click()
    lead(tab).to_contain_text("1 of 1 test page")
    go_to(tab, "Load")
    tab.get_by_role("button", name="Open the demo").click()
    lead(tab).to_contain_text("57 of 85")
    go_to(tab, "Load")
    tab.get_by_role("tab", name="Recent").click()
    tab.locator(".st-key-recent_0").get_by_role("button", name="Open").click()
    lead(tab).to_contain_text("1 of 1 test page")


def test_a_pattern_regroups_documents_and_a_bad_one_can_be_undone(tab, url, folder):
    visit(tab, f"{url}/load?data={folder}")
    lead(tab).to_contain_text("in 3 documents")
    tab.get_by_text("Set documents, splits or images yourself").click()
    for pattern, wanted in (("(", "Choose a data set"), ("(.)_", "in 2 documents")):
        tab.get_by_role("textbox", name="Document pattern").fill(pattern)
        tab.get_by_role("button", name="Apply").click()
        lead(tab).to_contain_text(wanted)
        settle(tab)


def test_cancelled_work_stays_cancelled_until_it_is_started_again(tab, url, folder, tmp_path):
    table = tmp_path / "splits.csv"
    os.mkfifo(table)  # Loading waits on this pipe, so Cancel never comes too late.
    tab.goto(f"{url}/overview?data={folder}&splits={table}")
    expect(tab.get_by_text("Finding documents and splits")).to_be_visible()
    with open(os.open(table, os.O_RDWR), "wb"):
        tab.get_by_role("button", name="Cancel").click()
        expect(tab.get_by_role("button", name="Start again")).to_be_visible()
        table.unlink()
    table.write_text("document,split\na_1.png,train\na_2.png,test\nb_1.png,test\n")
    tab.get_by_role("link", name="Tune").click()
    expect(tab).to_have_title("Tune · TemplateLeak")
    tab.get_by_role("button", name="Start again").click()
    lead(tab).to_contain_text("1 of 2 test pages")


def test_swapping_the_splits(tab, url, folder):
    visit(tab, f"{url}/overview?data={folder}")
    tab.get_by_role("button", name="Splits, method, linkage").click()
    tab.get_by_role("combobox", name="Scored on").click()
    tab.get_by_role("option", name="train").click()
    lead(tab).to_contain_text("1 of 2 training pages (50%) shares a template with test")


def test_a_broken_file_is_named_on_every_screen(tab, url, folder):
    (folder / "test/_annotations.coco.json").write_text("{")
    visit(tab, f"{url}/load?data={folder}")
    for screen in SCREENS:
        go_to(tab, screen)
        expect(tab.get_by_role("alert")).to_contain_text("test/_annotations.coco.json: not valid")


@pytest.mark.parametrize(
    "splits",
    [
        {"train": {"a": form(1), "b": form(1)}},
        {"train": {"a": []}, "test": {"b": []}},
        {"train": {"a": form(1)}, "test": {"b": form(2)}},
    ],
    ids=["one split", "no boxes", "no spread"],
)
def test_every_screen_copes_with_next_to_nothing(splits, tab, url, tmp_path):
    visit(tab, f"{url}/clusters?page=-7&tau=9&n=x&data={write_coco(tmp_path, **splits)}")
    for _ in tour(tab):
        lead(tab).to_be_visible()


def test_names_stay_text(tab, url, tmp_path):
    markup = '![x](http://127.0.0.1:1/x) <img src=x onerror=document.title=1> "**b**"'
    root = tmp_path / "**set** <img src=x>"
    pages = {f"{markup}{n}.png": [*form(1, 2, 3, 4, 5), (0, 630, 9 * n, 50, 5)] for n in (1, 9)}
    write_json(root / "all.json", coco(pages, [markup]))
    rows = [
        f'"{name.replace(chr(34), chr(34) * 2)}",<img src=x>{n}' for n, name in enumerate(pages)
    ]
    (root / "splits.csv").write_text("\n".join(["document,split", *rows]))
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    visit(tab, f"{url}/load?tau=0.7&data={quote(str(root))}")
    expect(tab.locator(".key").first).to_have_text(markup)
    for screen in SCREENS[:3]:
        go_to(tab, screen)
        expect(tab.get_by_test_id("stMain")).to_contain_text("<img src=x>")
    tab.locator("button.card").click()
    expect(tab.locator("figcaption").first).to_contain_text(markup)
    go_to(tab, "Permutation test")
    assert [address for address in requests if address.endswith("/x")] == []


def test_with_a_data_folder_nothing_else_loads(tab, home, folder, tmp_path):
    allowed = write_coco(tmp_path / "allowed" / "set", train={"a": form(1)})
    linked = allowed.parent / "linked"
    linked.mkdir()
    (linked / "train.json").symlink_to(folder / "train/_annotations.coco.json")
    with server(home, "--data-folder", allowed.parent) as url:
        for query in (f"data={folder}", "data=linked", f"data=set&splits={folder}/s.csv"):
            visit(tab, f"{url}/load?{query}")
            expect(tab.get_by_role("alert")).to_contain_text("outside the data folder")
        expect(tab.get_by_role("tab", name="Upload")).to_have_count(0)
        load_path(tab, "set")
        lead(tab).to_contain_text("set has 1 page")


def test_pages_in_no_split_can_be_picked_as_the_reference(tab, url, tmp_path):
    visit(
        tab, f"{url}/overview?data={write_coco(tmp_path, old={'a': form(1)}, test={'b': form(1)})}"
    )
    tab.get_by_role("button", name="Splits, method, linkage").click()
    choose(tab, "Trained on", "unassigned")
    lead(tab).to_contain_text("1 of 1 test page")


def test_the_load_screen_gives_the_account_of_the_files(tab, url, folder):
    (folder / "test" / "letter.docx").touch()
    (folder / "README.md").touch()
    visit(tab, f"{url}/load?data={folder}")
    counts = "Files: 2 read, 2 left out (1 with pages that count as not compared)."
    expect(tab.get_by_text(counts)).to_be_visible()
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Download this list").click()
    rows = download.value.path().read_text().splitlines()
    assert [row.partition(",")[0] for row in rows] == ["file", "test/letter.docx", "README.md"]
