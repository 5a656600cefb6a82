"""A page's words do not depend on what the process has drawn before."""

import numpy as np
import pytest

from templateleak_core._runtime.install import ASSETS
from templateleak_core.datasets.files.pdf_words import text_layer
from templateleak_core.datasets.opening import open_page
from templateleak_core.datasets.page_source import PageSource
from templateleak_core.titles.reading import open_pdf


def unembedded(folder, width):
    """A page in two fonts that it does not hold, whose letters are said to be this wide."""
    content = (ASSETS / "fallback-fonts.pdf").read_bytes()
    (folder / f"{width}.pdf").write_bytes(content.replace(b"[500 ", b"[%d " % width))
    return PageSource(folder, f"{width}.pdf", 0, folder, None, False)


def word_corners(page):
    return text_layer(page).corners


def title_boxes(page):
    with open_pdf(page.root / page.file) as document:
        text = document[0].get_textpage()
        return [text.get_charbox(letter, loose=True) for letter in range(text.count_chars())]


@pytest.mark.parametrize("read", [word_corners, title_boxes])
def test_places_are_the_same_after_a_narrow_and_a_wide_font(tmp_path, read):
    page, found = unembedded(tmp_path, 300), []
    for width in (200, 900):
        assert open_page(unembedded(tmp_path, width), 100)
        found.append(read(page))
    assert len(found[0])
    np.testing.assert_array_equal(*found)
