"""Reading an extractor's predictions, and what Evaluate and the report make of them."""

import json

import pytest

from templateleak_core import InputError, evaluate, load, report
from tests.builders import write_json
from tests.scoring.extraction.cases import entity, gold_tags, write_forms, write_lines, write_shops

LINES = [("question", "Full name"), ("answer", "A name"), ("other", "Page"), ("header", "Fax")]


@pytest.fixture
def forms(tmp_path):
    return load(write_forms(tmp_path / "forms", train={"old": LINES}, test={"new": LINES}))


@pytest.fixture
def shops(tmp_path):
    fields = write_shops(tmp_path / "shops")["test"]
    return load(tmp_path / "shops"), fields


def full(dataset, path):
    return evaluate(dataset, path, signal="layout").models[0].slices["full"]


def test_entities_in_the_data_sets_format_may_come_in_any_order(forms, tmp_path):
    form = [entity(*line, row) for row, line in enumerate(LINES)][::-1]
    write_json(tmp_path / "mine" / "new.json", {"form": form})
    assert full(forms, tmp_path / "mine").score == 1
    form[-1]["words"].pop()
    write_json(tmp_path / "mine" / "new.json", {"form": form})
    assert full(forms, tmp_path / "mine").per_class == {"question": 0, "answer": 1, "header": 1}


def test_iobes_in_capitals_is_read(forms, tmp_path):
    tags = ["B-QUESTION", "E-QUESTION", "B-ANSWER", "E-ANSWER", "S-OTHER", "S-HEADER"]
    assert full(forms, write_lines(tmp_path / "a.jsonl", [{"id": "new", "tags": tags}])).score == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"page": "new", "tags": ["O"]}', r"a\.jsonl, line 1: has 1 tag, but new.png has 6 words"),
        ('{"page": "new", "tags": [0, 1]}', r"line 1: 0 is not a tag"),
        ('{"page": "new", "fields": {"date": "x"}}', "labels words"),
        ('{"page": "old", "tags": []}', "predictions for the train split"),
        ('{"page": "new", "tags": []}', "has 0 tags"),
        ('{"page": "new", "labels": ["O"], "guess": ["O"]}', "has tags in labels and guess"),
        ('{"page": "new", "fields": {"date": {"value": "x"}}}', '"date" holds an object'),
        ('{"page": "new", "entities": [{"label": "x"}]}', '"entities" holds an object'),
        ('{"tags": []}', "names no page"),
        ('{"page": ', r"a\.jsonl, line 1: is not valid JSON"),
        ("", r"a\.jsonl: "),
    ],
)
def test_bad_predictions_name_their_line_and_cause(forms, tmp_path, line, message):
    (tmp_path / "a.jsonl").write_text(line)
    with pytest.raises(InputError, match=message):
        evaluate(forms, tmp_path / "a.jsonl", signal="layout")


def test_fields_match_whatever_their_case_and_spacing_and_are_micro_averaged(shops, tmp_path):
    dataset, fields = shops
    for name, values in fields.items():
        company = f" {values['company'].lower().replace(' ', '  ')} "
        given = {"company": company, "date": values["date"].replace("/", "-"), "total": ""}
        write_json(tmp_path / "mine" / f"{name}.txt", given)
    score = full(dataset, tmp_path / "mine")
    assert (score.precision, score.recall, score.score) == pytest.approx((1 / 2, 1 / 3, 2 / 5))
    assert score.per_class == {"company": 1, "date": 0, "total": 0}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_number_matches_its_value_and_a_missing_page_is_missed(shops, tmp_path, encoding):
    dataset, fields = shops
    records = [
        {"page": name, **values, "total": float(values["total"])} for name, values in fields.items()
    ]
    (tmp_path / "a.jsonl").write_text("\r\n".join(map(json.dumps, records[1:])), encoding)
    (model,) = evaluate(dataset, tmp_path / "a.jsonl", signal="layout").models
    assert (model.slices["full"].precision, model.slices["full"].recall) == (1, 13 / 14)
    assert "No prediction for 1 annotated page" in " ".join(model.warnings)


@pytest.mark.slow
def test_slices_ranking_baseline_and_report_work_for_f1(shops, tmp_path, run):
    dataset, fields = shops
    seen = [{"page": name, "fields": values} for name, values in list(fields.items())[:6]]
    dates = [{"page": name, "date": values["date"]} for name, values in fields.items()]
    files = [write_lines(tmp_path / f"{n}.jsonl", lines) for n, lines in enumerate((seen, dates))]
    result = evaluate(dataset, files, signal="business", lookup=True)
    memory, general, lookup = result.models
    assert (memory.gap.value, general.gap.value) == (1, 0)
    assert memory.inflation.value == pytest.approx(2 * 6 / (6 + 14))
    assert result.to_dict()["ranking"]["changes"]
    assert [lookup.slices[name].per_class["company"] for name in ("overlap", "novel")] == [1, 0]
    assert {"f1", "precision", "recall", "f1_date"} <= set(result.table())

    report(result, tmp_path / "report.html", tables=tmp_path / "tables")
    text = (tmp_path / "report.html").read_text("utf-8")
    assert "F1 is the usual score" in text and "mAP is" not in text
    status, out, _ = run(
        "evaluate", tmp_path / "shops", "--signal=business", "--predictions", *files
    )
    assert status == 0 and "F1" in out and "mAP" not in out


@pytest.mark.parametrize("keys", [("ner_tags", "preds"), ("labels", "tags"), ("tags", "y_pred")])
def test_true_tags_beside_the_predicted_ones_are_not_scored(forms, tmp_path, keys):
    record = {"page": "new", keys[0]: gold_tags(LINES), keys[1]: ["O"] * 6}
    assert full(forms, write_lines(tmp_path / "a.jsonl", [record])).score == 0


def test_a_log_beside_predictions_is_ignored(forms, tmp_path):
    box = {"image_id": "new", "category_id": "question", "bbox": [10, 10, 110, 10], "score": 1}
    write_json(tmp_path / "boxes" / "predictions.json", [box])
    write_json(tmp_path / "words" / "new.json", {"form": [entity(*LINES[0], 0)]})
    for folder, metric in (("boxes", "map"), ("words", "f1")):
        write_lines(tmp_path / folder / "log.jsonl", [{"epoch": 1}])
        assert evaluate(forms, tmp_path / folder, signal="layout").to_dict()["metric"] == metric


@pytest.mark.parametrize("metric", ["map", "f1"])
def test_the_metric_picks_its_files_from_a_folder_of_both_kinds(forms, tmp_path, metric):
    box = {"image_id": "new", "category_id": "question", "bbox": [10, 10, 110, 10], "score": 1}
    write_json(tmp_path / "both" / "boxes.json", [box])
    write_lines(tmp_path / "both" / "words.jsonl", [{"page": "new", "tags": gold_tags(LINES)}])
    alone = tmp_path / "both" / {"map": "boxes.json", "f1": "words.jsonl"}[metric]
    [model] = evaluate(forms, tmp_path / "both", metric=metric, signal="layout").models
    assert model.slices["full"] == full(forms, alone)
    assert model.slices["full"].score > 0
