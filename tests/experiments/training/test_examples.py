"""Windows, tag decoding, value alignment and the rate schedule, without torch."""

from itertools import pairwise, product

import numpy as np
import pytest

from templateleak_core import load
from templateleak_core.experiments.training.examples import (
    AlignmentCounts,
    count_alignments,
    example,
    windows,
)
from templateleak_core.experiments.training.recipe import EXTRACTOR_PRESETS, Schedule
from templateleak_core.scoring.extraction.schema import schema_of
from templateleak_core.scoring.extraction.words import likeliest_tags, spans_of, tag_names, tags_of
from tests.builders import write_json
from tests.scoring.extraction.cases import write_receipts


@pytest.mark.parametrize("size", [4, 14, 510])
def test_windows_cover_every_token_and_overlap(size):
    for tokens in range(1, 2500, 7):
        found = windows(tokens, size)
        assert (found[0].start, found[-1].stop) == (0, tokens)
        assert max(map(len, found)) <= size
        assert all(a.stop - b.start >= size // 4 for a, b in pairwise(found))


@pytest.mark.parametrize("seed", range(5))
def test_decoding_finds_the_best_of_all_valid_sequences(seed):
    names, scores = tag_names(["a", "b"]), np.random.default_rng(seed).normal(size=(5, 5))

    def valid(path):
        tags = [names[tag] for tag in path]
        return tags_of(spans_of(tags), 5) == tags

    paths = filter(valid, product(range(5), repeat=5))
    assert tuple(likeliest_tags(scores, names)) == max(
        paths, key=lambda p: scores[range(5), p].sum()
    )


def test_values_are_aligned_inside_words_and_through_typos(tmp_path):
    fields = write_receipts(tmp_path, train=["juniper"])["train"]["train00x"]
    fields |= {"company": "JUNIPER ST0RES", "address": "1 HIGH STREET"}
    write_json(tmp_path / "train" / "entities" / "train00x.txt", fields)
    found = example(schema_of(load(tmp_path)), 0)
    spans = {label: found.words.text(range(a, b)) for label, a, b in spans_of(found.tags)}
    assert spans == {"company": "JUNIPER STORES", "date": fields["date"], "total": fields["total"]}
    assert count_alignments([found]) == AlignmentCounts(exact=2, close=1, missing=1)


def test_the_papers_rate_halves_after_ten_idle_epochs_and_stops_below_1e_7():
    recipe = EXTRACTOR_PRESETS["paper"]
    schedule, rates = Schedule(recipe.rate), []
    while not schedule.finished(recipe):
        rates.append(schedule.rate_at(0.5, recipe))
        schedule.record(0.9 if schedule.epoch == 4 else 0.5, recipe)
    assert rates == [2e-5] * 5 + [2e-5 / 2**k for k in range(8) for _ in range(10)]
    assert (recipe.batch, recipe.splits, schedule.best_epoch) == (2, 4, 5)
