"""Decide whether a PDF's text layer can be trusted to say what its page shows."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable

import numpy as np
from PIL import Image
from rapidfuzz import fuzz

from templateleak_core.datasets.page_source import TextLayer

_IGNORED_MARKS = 25
_SPOT_CHECKS = 8
_UNPRINTABLE = ("Cc", "Co", "Cn")
_VOWELS = re.compile("[aeiouy]")
_PLAUSIBLE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")


def covers_page(layer: TextLayer, image: Image.Image) -> bool:
    """Whether the layer covers most of the print. A stamp or an archive's notice does not."""
    from templateleak_core.datasets.words.ink import marks_inside_and_outside  # Loads OpenCV.

    inside, outside = marks_inside_and_outside(np.asarray(image.convert("L")), layer.corners)
    return bool(layer.texts) and outside <= max(inside, _IGNORED_MARKS)


def looks_like_language(layer: TextLayer) -> bool:
    """Whether the text is plainly not garbled. A script that OCR does not read is trusted."""
    text = unicodedata.normalize("NFKD", " ".join(layer.texts))
    characters = Counter(text)

    def count(test: Callable[[str], bool]) -> int:
        return sum(times for char, times in characters.items() if test(char))

    broken = count(lambda char: char == "\ufffd" or unicodedata.category(char) in _UNPRINTABLE)
    if 20 * broken > len(text) or 3 * count(str.isalnum) < len(text):
        return False
    if 2 * count(lambda char: char.isalpha() and char > "\u036f") > count(str.isalpha):
        return True
    words = re.findall(r"[A-Za-z]{3,}", re.sub("[\u0300-\u036f]", "", text))
    plausible = [w for w in words if _PLAUSIBLE.fullmatch(w) and _VOWELS.search(w.lower())]
    vowels = len(_VOWELS.findall("".join(words).lower())) / max(sum(map(len, words)), 1)
    return len(plausible) >= 0.85 * len(words) and 0.33 < vowels < 0.55


def matches_picture(layer: TextLayer, image: Image.Image) -> bool:
    """Whether OCR reads a few of the layer's longer words from the picture as the layer does."""
    from templateleak_core.datasets.words.ocr import read_boxes

    lengths = np.array(list(map(len, layer.texts)))
    longer = np.flatnonzero(lengths >= np.median(lengths))
    chosen = longer[:: len(longer) // _SPOT_CHECKS + 1]
    printed = read_boxes(np.asarray(image.convert("L")), layer.corners[chosen], layer.turn)
    ratios = [
        fuzz.ratio(layer.texts[word].casefold(), text.casefold())
        for word, text in zip(chosen, printed, strict=True)
    ]
    return bool(np.median(ratios) >= 60)
