"""Entity scores equal seqeval's in strict IOB2 mode."""

from random import Random

import pytest
from seqeval.metrics import classification_report
from seqeval.scheme import IOB2

from templateleak_core import evaluate, load
from tests.scoring.extraction.cases import gold_tags, random_lines, write_forms, write_lines

TAGS = ["O", *(f"{prefix}-{label}" for prefix in "BI" for label in ("question", "answer", "odd"))]


@pytest.mark.parametrize("seed", range(8))
def test_every_slice_and_type_equals_strict_mode(seed, tmp_path):
    rng = Random(seed)
    test = {f"page{n}x": random_lines(rng) for n in range(30)}
    train = {f"old{n}x": lines for n, lines in enumerate(list(test.values())[::2])}
    dataset = load(write_forms(tmp_path / "forms", train=train, test=test))
    gold = {name: gold_tags(lines) for name, lines in test.items()}
    noise = rng.choice([0.05, 0.2, 0.6])
    given = {
        name: [rng.choice(TAGS) if rng.random() < noise else tag for tag in tags]
        for name, tags in gold.items()
    }
    records = [{"page": name, "tags": tags} for name, tags in given.items()]
    result = evaluate(dataset, write_lines(tmp_path / "tags.jsonl", records), signal="questions")

    pages = result.audit.pages().query("split == 'test'")
    assert result.to_dict()["metric"] == "f1"
    for name, rows in (("full", pages), *pages.query("slice != 'empty'").groupby("slice")):
        names = rows["page"].str.removesuffix(".png")
        wanted = classification_report(
            [gold[page] for page in names],
            [given[page] for page in names],
            mode="strict",
            scheme=IOB2,
            output_dict=True,
            zero_division=0,
        )
        found, whole = result.models[0].slices[name], wanted["micro avg"]
        assert (found.precision, found.recall, found.score) == pytest.approx(
            (whole["precision"], whole["recall"], whole["f1-score"])
        )
        for label in (label for label, score in found.per_class.items() if score is not None):
            assert found.per_class[label] == pytest.approx(wanted[label]["f1-score"])
            assert found.per_class_precision[label] == pytest.approx(wanted[label]["precision"])
            assert found.per_class_recall[label] == pytest.approx(wanted[label]["recall"])
