"""Reading the words in a picture of a page."""

import io

import numpy as np
import pdfplumber
import pytest
from PIL import Image, ImageDraw, ImageFont

from templateleak_core.datasets.words import ocr
from templateleak_core.datasets.words.ocr_models import Transcript
from templateleak_core.datasets.words.page import Source, upright_corners
from tests.datasets.words.pages import DELIVERY, HEIGHT, WIDTH, scan, words_of, write_pdf


def true_centres():
    with pdfplumber.open(write_pdf(io.BytesIO(), DELIVERY)) as document:
        words = document.pages[0].extract_words()
    return [((w["x0"] + w["x1"]) / 2 / WIDTH, (w["top"] + w["bottom"]) / 2 / HEIGHT) for w in words]


@pytest.mark.slow
@pytest.mark.parametrize("turn", range(8))
def test_a_page_is_read_whichever_way_it_lies(turn):
    picture = scan(DELIVERY)
    picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if turn >= 4 else picture
    found = ocr.read_picture(picture.rotate(-90 * (turn % 4), expand=True), skim=False)
    assert (found.source, found.turn, found.texts) == (Source.OCR, turn, words_of(DELIVERY))
    corners = upright_corners(found.corners, turn)
    assert (corners[:, :2] + corners[:, 2:]) / 2 == pytest.approx(
        np.array(true_centres()), abs=0.015
    )


@pytest.mark.slow
def test_a_tilted_page_is_read_in_order():
    assert ocr.read_picture(scan(DELIVERY, 7), skim=False).texts == words_of(DELIVERY)


def test_bare_paper_is_blank_despite_noise_shading_and_a_dark_edge():
    rng = np.random.default_rng(0)
    paper = np.linspace(200, 245, 900) + rng.normal(0, 4, (1200, 900))
    paper[:, :12] = 30
    picture = Image.fromarray(paper.clip(0, 255).astype(np.uint8))
    assert ocr.read_picture(picture, skim=True).source == Source.BLANK
    ImageDraw.Draw(picture).text((300, 500), "Received", 60, ImageFont.load_default(22))
    assert ocr.read_picture(picture, skim=True).texts == ["Received"]


@pytest.mark.slow
def test_a_skim_keeps_the_labels_and_gives_up_later_rows(monkeypatch):
    rows = [(f"{1000 + 37 * row}.50", 340, 185 + 15 * row) for row in range(7)]
    picture = scan([*DELIVERY, *rows, ("Balance due", 30, 288)])
    monkeypatch.setattr(ocr, "DENSE_PIXELS", 1000)
    skim, whole = ocr.read_picture(picture, skim=True), ocr.read_picture(picture, skim=False)
    assert (skim.skimmed, whole.skimmed) == (True, False)
    assert {*words_of(DELIVERY), "Balance", "1000.50"} <= set(skim.texts)
    assert "1222.50" in set(whole.texts) - set(skim.texts)


def test_confident_spaces_are_not_understood_writing(monkeypatch):
    """Spaces are what the recogniser gives for a clean line of Cyrillic."""
    monkeypatch.setattr(ocr, "transcribe", lambda line: Transcript(" " * 9, np.arange(9), 0.99))
    assert ocr.read_picture(scan(DELIVERY), skim=True).source == Source.ILLEGIBLE


@pytest.mark.slow
def test_writing_that_cannot_be_read_is_illegible_and_black_bars_are_not_writing():
    """The first page's signs are made of strokes at random, as an unknown script is to OCR."""
    rng = np.random.default_rng(0)
    signs, bars = (Image.new("L", (600, 400), 255) for _ in range(2))
    for top in range(40, 360, 50):
        ImageDraw.Draw(bars).rectangle((60, top, 400, top + 16), 0)
        for left in range(60, 400, 14):
            points = rng.uniform((left, top), (left + 10, top + 16), (5, 2))
            ImageDraw.Draw(signs).line(points.ravel().tolist(), 0, 2)
    found = [ocr.read_picture(picture, skim=True).source for picture in (signs, bars)]
    assert found == [Source.ILLEGIBLE, Source.OCR]
