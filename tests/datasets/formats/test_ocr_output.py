"""An OCR file beside a page gives that page its words, so that no OCR is run."""

import json
from random import Random

import numpy as np
import pytest
from PIL import Image

from templateleak_core import audit, load, resplit
from templateleak_core.datasets.words import from_files
from templateleak_core.datasets.words.reading import word_table
from tests.datasets.formats import ocr_writers, writers
from tests.datasets.formats.ocr_writers import OCR_WRITERS
from tests.datasets.formats.writers import fractions, picture, plain_pdf, put

FIRST = [("Société", 0, 0, 90, 20), ("R&D", 100, 0, 150, 20), ("<b>", 30, 400, 80, 430)]
SECOND = [("Überweisung", 200, 700, 380, 730)]


@pytest.fixture(autouse=True)
def no_ocr(monkeypatch):
    def refuse(pages, *_):
        assert not pages, "a page was read from its picture"
        return []

    monkeypatch.setattr(from_files, "read_text_layers", refuse)


def assert_words(dataset, page, words):
    found = dataset.words(page)
    assert found["text"].tolist() == [text for text, *_ in words]
    wanted = [fractions(corners) for _, *corners in words]
    np.testing.assert_allclose(found.drop(columns="text"), wanted, atol=1e-6)


def put_ocr(engine, page, *pages, encoding="utf-8"):
    write, pattern = OCR_WRITERS[engine]
    path = page.parent / pattern.format(name=page.name, stem=page.stem)
    return put(path, write(*pages).encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("engine", OCR_WRITERS)
def test_each_engines_words_go_to_the_right_page(engine, encoding, tmp_path):
    for split, words in (("train", FIRST), ("test", SECOND)):
        put_ocr(engine, put(tmp_path / split / "a.png", picture(split)), words, encoding=encoding)
    fax = tmp_path / "test/fax 7.tif"
    (page := Image.new("L", (6, 8))).save(fax, save_all=True, append_images=[page])
    put_ocr(engine, fax, SECOND, FIRST, encoding=encoding)
    for dataset in (load(tmp_path), load(tmp_path)):
        assert not len(dataset.left_out())
        in_train = dataset.page_splits == dataset.splits.index("train")
        for page, name in enumerate(dataset.page_table["name"]):
            assert_words(dataset, page, FIRST if in_train[page] or "#2" in name else SECOND)


@pytest.mark.parametrize(
    "files",
    [
        {"lease.pdf.json": ocr_writers.textract(FIRST, SECOND)},
        {"lease/analyzeDocResponse.json": ocr_writers.textract(FIRST, SECOND)},
        {"lease-1.hocr": ocr_writers.hocr(FIRST), "lease-2.hocr": ocr_writers.hocr(SECOND)},
        {"lease_p0.xml": ocr_writers.alto(FIRST), "lease_p1.xml": ocr_writers.alto(SECOND)},
        {
            "lease-0.json": ocr_writers.document_ai(FIRST),
            "lease-1.json": ocr_writers.document_ai(SECOND, first=2),
        },
    ],
    ids=min,
)
def test_a_pdfs_ocr_may_be_in_one_file_or_several(files, tmp_path):
    plain_pdf(tmp_path / "lease.pdf", pages=2)
    for name, text in files.items():
        put(tmp_path / name, text)
    dataset = load(tmp_path)
    assert_words(dataset, "lease.pdf#1", FIRST)
    assert_words(dataset, "lease.pdf#2", SECOND)


@pytest.mark.parametrize("name", ["azure pictures", "voc", "labelme", "coco"])
def test_ocr_beside_labels_gives_the_words_and_the_labels_the_boxes(name, tmp_path):
    writers.WRITERS[name](tmp_path)
    for page in list(tmp_path.rglob("*.png")):
        put_ocr("alto" if name == "voc" else "azure", page, FIRST)
    dataset = load(tmp_path)
    assert (dataset.warnings, len(dataset), int(dataset.box_counts.max())) == ((), 9, 10)
    assert_words(dataset, "twin.png", FIRST)


@pytest.mark.parametrize("engine", OCR_WRITERS)
def test_a_damaged_or_foreign_ocr_file_is_named_and_its_page_is_kept(engine, tmp_path):
    cut = put_ocr(engine, put(tmp_path / "a.png", picture("a")), FIRST * 9)
    put(cut, cut.read_bytes()[:-200])
    longer = put_ocr(engine, put(tmp_path / "b.png", picture("b")), FIRST, SECOND)
    dataset = load(tmp_path)
    named = sorted(path.relative_to(tmp_path).as_posix() for path in (cut, longer))
    assert (len(dataset), dataset.page_words) == (2, None)
    assert dataset.left_out()["file"].tolist() == named
    assert all(file in dataset.warnings[0] for file in named)


def template(seed):
    rng = Random(seed)
    texts = ("".join(rng.choices("abcdefghiklmnoprstu", k=7)) for _ in range(40))
    places = ((30 + 110 * (k % 4) + rng.randrange(30), 40 + 60 * (k // 4)) for k in range(40))
    return [(text, x, y, x + 70, y + 14) for text, (x, y) in zip(texts, places, strict=True)]


@pytest.mark.slow
@pytest.mark.parametrize("with_pictures", [True, False])
def test_every_engine_gives_one_audit_and_its_files_follow_an_export(with_pictures, tmp_path):
    for number, engine in enumerate(OCR_WRITERS):
        for split, seed in (
            ("train", number),
            ("test", (number + 1) % 7 if number < 3 else 50 + number),
        ):
            page = tmp_path / "set" / split / f"{split}{'abcdefg'[number]}.png"
            put_ocr(
                engine, put(page, picture(str(page))) if with_pictures else page, template(seed)
            )
    source = load(tmp_path / "set")
    overlap = audit(source, signal="wording").overlap
    assert (overlap.overlap_pages, overlap.test_pages) == (3, 7)
    assert audit(source).overlap == overlap
    result = resplit(source, out=tmp_path / "out")
    assert (result.after.overlap.overlap_pages, result.after.overlap.test_pages) == (0, 7)
    assert len(load(tmp_path / "out").page_words.flatten()) == 14 * 40


@pytest.mark.parametrize("turn", range(4))
def test_a_page_that_was_scanned_sideways_is_known_to_be(turn, tmp_path):
    words = [(text, *fractions(corners)) for text, *corners in template(0)]
    for _ in range(turn):
        words = [
            (text, 1 - bottom, left, 1 - top, right) for text, left, top, right, bottom in words
        ]
    pixels = [(text, *np.multiply(corners, [600, 800] * 2).tolist()) for text, *corners in words]
    put(tmp_path / "a.json", ocr_writers.textract(pixels))
    assert word_table(load(tmp_path)).turns.tolist() == [turn]


def test_a_page_may_go_on_in_textracts_next_response(tmp_path):
    plain_pdf(tmp_path / "lease.pdf", pages=2)
    blocks = json.loads(ocr_writers.textract(FIRST, SECOND))["Blocks"]
    for number, part in enumerate((blocks[:3], blocks[3:5], blocks[5:]), 1):
        put(tmp_path / f"lease-{number}.json", json.dumps({"Blocks": part}))
    assert_words(load(tmp_path), "lease.pdf#1", FIRST)
    assert_words(load(tmp_path), "lease.pdf#2", SECOND)


def test_an_empty_file_among_pages_of_words_counts_as_unread(tmp_path):
    put(tmp_path / "test/a.json", ocr_writers.textract(FIRST))
    put(tmp_path / "test/b.json", "")
    assert load(tmp_path).findings.unread == {"test/b.json": "test"}
