"""Find the copies of one page, whatever their files are called, to keep them in one split."""

from functools import partial

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.loading.duplicates import source_images
from templateleak_core.datasets.words.page import Source
from templateleak_core.datasets.words.reading import can_have_words, pictures_left_out, word_table
from templateleak_core.similarity.matching.forest import components, merge_labels
from templateleak_core.similarity.matching.matches import Collector
from templateleak_core.similarity.matching.pairs import Score
from templateleak_core.similarity.signals import image
from templateleak_core.similarity.signals.features import Features, search
from templateleak_core.similarity.signals.fixed_wording import FixedWording

_SAME_PICTURE = 0.6
"""Lower than the image signal's τ: to keep two pages together by mistake costs next to nothing."""
_SAME_WORDS = 0.75
"""The share of all words, values too. OCR reads a blurred or shifted copy a little differently."""


def copies(dataset: Dataset, cache: bool, progress: Progress) -> Ints:
    """Label the pages so that copies share a label, with -1 for a page that has no copy.

    Copies have one picture, however it was flipped or blurred, or most of their words in place.
    """
    collect = partial(Collector, page_splits=dataset.page_splits, split_count=len(dataset.splits))

    def clusters(part: Features, pages: Flags, score: Score, tau: float) -> Ints:
        keys = [part.page_keys]
        links = search(pages, part.digests, keys, score, collect, tau, progress).forest
        return components(links.first, links.second, pages)

    labellings = [same_file(dataset)]
    if can_have_words(dataset):
        words = FixedWording.of(dataset, cache, progress)
        plain, worded = words.sources == Source.PLAIN_TEXT, words.has_enough_words
        labellings.append(clusters(words, worded & ~plain, words.copy_score, _SAME_WORDS))
        if plain.any():  # A text has no places to agree, so only the very same one is a copy.
            labellings.append(np.where(worded, same_text(dataset), -1))
        if dataset.has_pictures and not pictures_left_out(dataset):
            pictures = image.Thumbnails.of(dataset, cache, progress)
            inked = pictures.comparable & (words.sources != Source.BLANK)
            labellings.append(clusters(pictures, inked, pictures.score, _SAME_PICTURE))
    return _repeated_groups(labellings)


def same_file(dataset: Dataset) -> Ints:
    """Label the pages that are one file or come from one source picture, with -1 for the rest."""
    table = dataset.page_table
    equal, images = table["copy"].to_numpy(np.int64), table["image"].to_numpy(np.int64)
    places = np.where(dataset.pdf_pages, table["position"], table["frame"]).astype(np.int64)
    if places.any():  # A PDF or a TIFF has several pages.
        equal, images = (
            np.where(files >= 0, pd.factorize(files << 32 | places)[0], -1)
            for files in (equal, images)
        )
    return _repeated_groups([equal, images, source_images(table["name"])])


def same_text(dataset: Dataset) -> Ints:
    """Label the pages of plain text that have the very same words, with -1 for the rest."""
    table = word_table(dataset)
    plain = (table.sources == Source.PLAIN_TEXT) & (np.diff(table.offsets) > 0)
    texts = table.lines(dataset.page_sizes).filter(plain).flatten()
    labels = np.full(len(dataset), -1)
    labels[plain] = texts.dictionary_encode().indices.to_numpy()
    return _repeated_groups([labels])


def _repeated_groups(labellings: list[Ints]) -> Ints:
    groups = merge_labels(labellings)
    return np.where(np.bincount(groups)[groups] > 1, groups, -1)
