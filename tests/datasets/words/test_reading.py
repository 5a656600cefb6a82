"""Which source a page's words come from, and what is cached and left out."""

import io
import shutil

import numpy as np
import pdfplumber
import pytest
from pypdf import PdfWriter

from templateleak_core import InputError, audit, load
from templateleak_core._runtime.pool.executor import scheduled_on
from templateleak_core.datasets.words import from_files, reading
from templateleak_core.datasets.words.page import Source
from templateleak_core.experiments.training.examples import example
from templateleak_core.leakage.browsing import find_clusters
from templateleak_core.scoring.extraction.schema import schema_of
from tests._runtime.pool.dask_cluster import dask_cluster
from tests.builders import coco, write_json
from tests.datasets.words.pages import DELIVERY, LIBRARY, NOTICE, filled, scan, words_of, write_pdf
from tests.similarity.signals.scans import fields, twins

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def nothing_read_yet():
    from_files._RECENT.clear()


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_text_layer_gives_the_places_that_pdfplumber_gives(rotation, tmp_path):
    writer = PdfWriter(clone_from=write_pdf(io.BytesIO(), DELIVERY))
    writer.pages[0].rotate(rotation)
    writer.write(tmp_path / "form.pdf")
    dataset = load(tmp_path)
    words = dataset.words("form.pdf#1").set_index("text")
    assert sorted(words.index) == sorted(words_of(DELIVERY))
    with pdfplumber.open(tmp_path / "form.pdf") as document:
        page = document.pages[0]
        letters = page.chars[: len("Harbour")]
        edges = [
            pick(c[key] for c in letters)
            for pick, key in ((min, "x0"), (min, "top"), (max, "x1"), (max, "bottom"))
        ]
        wanted = np.array(edges) / [page.width, page.height, page.width, page.height]
    assert words.loc["Harbour"].to_numpy() == pytest.approx(wanted, abs=0.012)
    table = reading.word_table(dataset)
    assert (table.sources[0], table.turns[0]) == (Source.TEXT_LAYER, rotation // 90)


def test_a_text_layer_is_used_only_if_it_says_what_the_page_shows(tmp_path):
    shifted = [
        ("".join(c if c == " " else chr(ord(c) - 29) for c in t), x, y) for t, x, y in DELIVERY
    ]
    write_pdf(tmp_path / "bare.pdf", picture=scan(DELIVERY))
    write_pdf(tmp_path / "notice.pdf", picture=scan(DELIVERY), hidden=NOTICE)
    write_pdf(tmp_path / "garbled.pdf", picture=scan(DELIVERY), hidden=shifted)
    write_pdf(tmp_path / "searchable.pdf", picture=scan(DELIVERY), hidden=DELIVERY)
    write_pdf(tmp_path / "typed.pdf", DELIVERY)
    write_pdf(
        tmp_path / "codes.pdf", codes := [("XKCD TRWQ BBLK PLMN", 30, 40 * n) for n in (1, 2, 3)]
    )
    dataset = load(tmp_path)
    table = reading.word_table(dataset)
    found = {file: table.on_page(page) for page, file in enumerate(dataset.files)}
    assert {file for file, words in found.items() if words.source == Source.OCR} == {
        "bare.pdf",
        "notice.pdf",
        "garbled.pdf",
    }
    assert found.pop("codes.pdf").texts == words_of(codes)
    assert all(words.texts == words_of(DELIVERY) for words in found.values())


def test_annotations_give_words_and_a_wrong_page_is_named(tmp_path):
    content = coco({"a.png": [(0, 64, 128, 320, 32)]})
    content["annotations"][0]["text"] = "Total  due"
    dataset = load(write_json(tmp_path / "train.json", content))
    words = dataset.words(0)
    assert words["text"].tolist() == ["Total", "due"]
    assert words.iloc[[0, 1], 1:].to_numpy().ravel()[[0, 1, 3, 6]] == pytest.approx(
        [0.1, 0.2, 0.25, 0.6]
    )
    with pytest.raises(InputError, match=r"b\.png: no such page"):
        dataset.words("b.png")


@pytest.fixture
def scans(tmp_path):
    pages = {
        "train/one.png": scan(filled(DELIVERY, "Northern Mills", "Monday")),
        "train/two.png": scan(filled(DELIVERY, "Quarry Stone", "Friday", "Tractor"), 1),
        "test/three.png": scan(filled(DELIVERY, "Orchard Farm", "Sunday"), -3).rotate(
            90, expand=True
        ),
        "test/four.png": scan(LIBRARY),
    }
    for name, picture in pages.items():
        (tmp_path / "scans" / name).parent.mkdir(parents=True, exist_ok=True)
        picture.save(tmp_path / "scans" / name)
    return tmp_path / "scans"


def ocr_steps(folder, stop_after=None):
    steps = []

    def progress(step, fraction):
        if "OCR" in step:
            steps.append(step)
            if stop_after and len(steps) > stop_after:
                raise KeyboardInterrupt

    reading.word_table(load(folder), True, progress)
    return steps


def test_ocr_goes_on_where_it_stopped_and_is_cached_by_content(scans, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        ocr_steps(scans, stop_after=3)
    assert ocr_steps(scans)[0] == "Reading 1 page with OCR"
    moved = shutil.copytree(scans, tmp_path / "elsewhere")
    (moved / "test" / "four.png").rename(moved / "train" / "renamed.png")
    assert ocr_steps(moved) == []


def test_scans_are_matched_searched_and_shown_with_the_time_left(scans):
    assert ocr_steps(scans)[-1].endswith(" left")
    result = audit(load(scans))
    assert list(twins(result)) == ["three.png"]
    (cluster,) = find_clusters(result, search="library MEMBERSHIP", singles=True)
    assert list(map(result.dataset.page_name, result.clusters.members(cluster))) == ["four.png"]


def test_a_dask_cluster_reads_the_same_words(scans, tmp_path):
    with dask_cluster(tmp_path, 1) as (address, _, _), scheduled_on(address):
        there = reading.word_table(load(scans / "test", cache=False))
    assert words_of(LIBRARY) in [there.on_page(page).texts for page in range(2)]


def test_an_extractor_finds_a_field_among_the_words_of_a_scan(scans):
    (scans / "train" / "metadata.csv").write_text(
        "file_name,client\none.png,Northern Mills\ntwo.png,Quarry Stone\n"
    )
    dataset = load(scans / "train")
    found = example(schema_of(dataset), 0)
    tagged = [text for text, tag in zip(found.words.texts, found.tags, strict=True) if tag != "O"]
    assert (tagged, found.outcomes) == (["Northern", "Mills"], ["exact"])


def test_ocr_that_is_left_out_is_reported_with_an_estimate(scans, monkeypatch):
    rng = np.random.default_rng(0)
    for split in ("train", "test"):
        pages = {file.name: fields(rng, 6) for file in sorted((scans / split).iterdir())}
        write_json(scans / split / "_annotations.coco.json", coco(pages))
    monkeypatch.setattr(reading, "MAX_OCR_PAGES", 3)
    result = audit(load(scans))
    assert result.overlap.overlap_pages == 0
    said = " ".join(result.to_dict()["warnings"])
    assert "left out for 4 pages" in said
    assert "2 test pages and 2 train pages found 1 more" in said
    everything = audit(load(scans, read_all=True))
    assert (list(twins(everything)), everything.left_out) == (["three.png"], ())
