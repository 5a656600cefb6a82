"""Finding titles with the default model."""

import json

import pdfplumber
import pypdfium2 as pdfium
import pytest
from PIL import Image
from pypdf import PdfWriter

from templateleak_core.datasets.dataset import Title
from templateleak_core.titles.detector import Detection, Level, find_titles, with_depths
from templateleak_core.titles.model import default_model
from templateleak_core.titles.prospectuses.design import design
from templateleak_core.titles.prospectuses.writing import prospectus
from templateleak_core.titles.reading import read_lines
from templateleak_core.titles.scores import Counts, match_titles
from tests.titles.cases import BODY, HEADING, SUBHEADING, UNSEEN, Paper

OUTLINE = [
    ("1. Investment policy", 2, 1),
    ("1.1 Limits on borrowing", 2, 2),
    ("2. Fees, charges and other expenses that are borne by the holders", 3, 1),
    ("2.1 Frais d’entrée et de sortie", 3, 2),
    ("3. Taxation", 4, 1),
]


@pytest.fixture
def report(tmp_path):
    """With a table of contents, a wrapped title, and a header that is set like a title."""
    paper = Paper(tmp_path / "report.pdf")
    for text, page, depth in OUTLINE:
        paper.y += 10
        paper.line(f"{text[:30]} {'.' * 40} {page}", (HEADING, SUBHEADING)[depth - 1])
    for page in (2, 3, 4):
        paper.new_page()
        paper.put("Northern Income Fund", SUBHEADING, 60, 45)
        paper.put(f"Page {page}", SUBHEADING, 280, 810)
        for text, _, depth in (entry for entry in OUTLINE if entry[1] == page):
            lines = text.replace(" borne", "|borne").split("|")
            paper.section(*lines, font=(HEADING, SUBHEADING)[depth - 1])
            paper.prose()
    return paper.save()


def outline(path):
    return [(t.text, t.page, t.depth) for t in find_titles(path, default_model())]


def test_titles_come_whole_with_their_depth_and_nothing_else_does(report):
    assert outline(report) == OUTLINE


@pytest.mark.slow
def test_the_titles_of_a_scanned_pdf_are_read_with_ocr(report, tmp_path, run):
    with pdfium.PdfDocument(report) as document:
        first, *others = (document[page].render(2).to_pil().convert("L") for page in (1, 3))
    first.save(tmp_path / "scan.pdf", save_all=True, append_images=others, resolution=144)
    found = [
        (title["text"], title["page"])
        for title in json.loads(run("titles", tmp_path / "scan.pdf", "--json")[1])
    ]
    assert {("1. Investment policy", 1), ("3. Taxation", 2)} <= set(found)
    assert len(found) <= 5


@pytest.mark.slow
def test_the_command_prints_fintoc_s_form_or_an_outline(report, run):
    status, out, _ = run("titles", report, "--json")
    assert status == 0
    assert json.loads(out) == [
        {"text": text, "page": page, "id": number, "depth": str(depth)}
        for number, (text, page, depth) in enumerate(OUTLINE, 1)
    ]
    assert run("titles", report)[1].splitlines()[1] == "   2    1.1 Limits on borrowing"


def test_a_title_s_box_holds_its_words_by_pdfplumber(report):
    with pdfplumber.open(report) as document:
        for title in find_titles(report, default_model()):
            page, (x, y, w, h) = document.pages[title.page - 1], title.box
            corners = x * 595 - 2, y * 842 - 2, (x + w) * 595 + 2, (y + h) * 842 + 2
            assert " ".join(page.within_bbox(corners).extract_text().split()) == title.text


@pytest.mark.parametrize("saved", ["turned", "encrypted", "moved"])
def test_it_does_not_matter_how_the_file_was_saved(report, tmp_path, saved):
    writer = PdfWriter(clone_from=report)
    for page in writer.pages:
        if saved == "turned":
            page.rotate(90).transfer_rotation_to_content()
            page.rotate(270)
        elif saved == "moved":
            page.add_transformation((1, 0, 0, 1, 300, -200))
            page.mediabox.lower_left, page.mediabox.upper_right = (300, -200), (895, 642)
    if saved == "encrypted":
        writer.encrypt("", "owner", algorithm="AES-256")
    writer.write(other := tmp_path / "other.pdf")
    assert outline(other) == OUTLINE


def test_columns_are_read_one_after_the_other(tmp_path):
    paper, names = Paper(tmp_path / "columns.pdf"), ["Purpose", "Risks", "Costs", "Complaints"]
    for place in (0, 2, 1, 3):  # They are drawn row by row.
        paper.x, paper.y = 60 + 255 * (place // 2), 100 + 130 * (place % 2)
        paper.section(names[place], words=10)
    assert [text for text, _, _ in outline(paper.save())] == names


def test_a_typewritten_document_is_not_taken_for_code(tmp_path):
    paper, names = Paper(tmp_path / "typed.pdf"), ["1. Parties", "2. Rent", "3. Notices", "4. Law"]
    for name in names:
        paper.line(name, ("Courier-Bold", 10))
        paper.y += 6
        for _ in range(4):
            paper.line("The tenant shall pay it on the first day of each month.", ("Courier", 10))
        paper.y += 14
    assert [text for text, _, _ in outline(paper.save())] == names


def test_a_line_is_split_where_its_font_or_size_changes(tmp_path):
    paper, x = Paper(tmp_path / "line.pdf"), 60
    parts = [("One ", BODY), ("two ", BODY), ("three ", SUBHEADING), ("four", (SUBHEADING[0], 12))]
    for text, font in parts:
        x = paper.put(text, font, x, 100)
    (page,) = read_lines(paper.save())
    assert [[segment.text for segment in line.segments] for line in page.lines] == [
        ["One two ", "three ", "four"]
    ]


@pytest.mark.slow
def test_it_finds_the_titles_of_designs_that_it_was_not_trained_on(tmp_path):
    total = Counts()
    for seed in range(UNSEEN, UNSEEN + 12):
        content, true = prospectus(design(seed, ("en", "fr")[seed % 2]), seed)
        (path := tmp_path / f"{seed}.pdf").write_bytes(content)
        found = find_titles(path, default_model())
        total += Counts(len(match_titles(found, true)), len(found), len(true))
    assert total.f1 > 0.85


@pytest.mark.slow
def test_bad_files_are_named_with_their_cause(report, tmp_path, run):
    Image.new("RGB", (600, 800), "white").save(tmp_path / "scan.pdf")
    (tmp_path / "text.pdf").write_text("Not a PDF")
    (tmp_path / "empty.pdf").touch()
    writer = PdfWriter(clone_from=report)
    writer.encrypt("secret")
    writer.write(tmp_path / "locked.pdf")
    causes = {"scan": "no text that could be read", "text": "not a PDF", "empty": "not a PDF"}
    for name, cause in (causes | {"locked": "password", "absent": "no such"}).items():
        status, out, errors = run("titles", tmp_path / f"{name}.pdf")
        assert (status, out) == (2, "")
        assert f"{name}.pdf" in errors and cause in errors


@pytest.mark.parametrize(
    ("content", "cause"),
    [("[]", "is not a title model"), ("{", "JSON"), ('{"version": 2}', "Upgrade")],
)
def test_a_bad_model_is_refused(report, tmp_path, run, content, cause):
    (model := tmp_path / "model.json").write_text(content)
    status, _, errors = run("titles", report, "--model", model)
    assert status == 2 and "model.json" in errors and cause in errors


def test_chapters_are_not_nested_under_a_preface_because_of_an_appendix():
    kinds = {"Thanks": "", "1 Intro": "number", "1.1 Aim": "decimal2", "1.2 Plan": "decimal2"}
    kinds |= {"2 Data": "number", "Appendix A": "named", "Index": ""}
    found = [
        Detection(Title(text, 1), Level(14 if kind == "decimal2" else 17, (True,) * 4, kind))
        for text, kind in kinds.items()
    ]
    assert [title.depth for title in with_depths(found)] == [1, 1, 2, 2, 1, 1, 1]
