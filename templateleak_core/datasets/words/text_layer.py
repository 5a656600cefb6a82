"""Decide whether a PDF's text layer stands for its page."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable

import numpy as np
from PIL import Image
from rapidfuzz import fuzz

from templateleak_core.datasets.page_source import TextLayer

_FEW_MARKS = 25
_SPOT_CHECKS = 8
_VOWELS = re.compile("[aeiouy]")
_PLAUSIBLE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")


def covers_page(layer: TextLayer, image: Image.Image) -> bool:
    """Not if most of what is printed lies outside it, as with a stamp or an archive's notice."""
    from templateleak_core.datasets.words.ocr import marks_inside_and_outside

    inside, outside = marks_inside_and_outside(np.asarray(image.convert("L")), layer.corners)
    return bool(layer.texts) and outside <= max(inside, _FEW_MARKS)


def looks_like_language(layer: TextLayer) -> bool:
    """Whether it is plainly not garbled. Text in a script that OCR does not read is trusted."""
    text = unicodedata.normalize("NFKD", " ".join(layer.texts))
    signs = Counter(text)

    def count(test: Callable[[str], bool]) -> int:
        return sum(times for sign, times in signs.items() if test(sign))

    broken = count(lambda sign: unicodedata.category(sign) in ("Cc", "Co", "Cn")) + signs["\ufffd"]
    if 20 * broken > len(text) or 3 * count(str.isalnum) < len(text):
        return False
    if 2 * count(lambda sign: sign.isalpha() and sign > "\u036f") > count(str.isalpha):
        return True
    words = re.findall(r"[A-Za-z]{3,}", re.sub("[\u0300-\u036f]", "", text))
    plausible = [
        word for word in words if _PLAUSIBLE.fullmatch(word) and _VOWELS.search(word.lower())
    ]
    vowels = len(_VOWELS.findall("".join(words).lower())) / max(sum(map(len, words)), 1)
    return len(plausible) >= 0.85 * len(words) and 0.33 < vowels < 0.55


def says_what_is_printed(layer: TextLayer, image: Image.Image) -> bool:
    """Read a few of its longer words from the picture, and see whether they agree."""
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
