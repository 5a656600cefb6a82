"""Each way to write a perfect model's predictions must score 1."""

import gzip
import json

import pytest

from templateleak_core import InputError, evaluate, load
from tests.builders import SIDE, coco, parquet_rows, write_json, write_shard
from tests.scoring.cases import perfect

PAGES = {
    f"{name}.png": [(k % 3, 20 + 50 * k, 30 + 40 * n, 40, 20) for k in range(6)]
    for n, name in enumerate(["0007", "Café (1)", "a.b"])
}


@pytest.fixture
def content():
    """Numbered as COCO itself is: classes from 1, and image ids that are not places."""
    content = coco(PAGES)
    for entry in (*content["images"], *content["categories"]):
        entry["id"] += 1
    for entry in content["annotations"]:
        entry["image_id"] += 1
        entry["category_id"] += 1
    return content


@pytest.fixture
def score(tmp_path, content):
    write_json(tmp_path / "set/train.json", coco({"t.png": PAGES["a.b.png"]}))
    write_json(tmp_path / "set/test.json", content)

    def score(predictions, **options):
        if isinstance(predictions, list | dict):
            predictions = write_json(tmp_path / "model.json", predictions)
        [model] = evaluate(
            load(tmp_path / "set"), predictions, signal="layout", permutations=1, **options
        ).models
        return model.slices["full"].score, " ".join(model.warnings)

    return score


def by_page(entry):
    return [
        {"category_id": label + 1, "bbox": box, "score": 0.05} | entry(name)
        for name, boxes in PAGES.items()
        for label, *box in boxes
    ]


def write_yolo(folder, shift=0, confidence=" 0.05", newline="\n", encoding="utf-8"):
    folder.mkdir(parents=True)
    for name, boxes in PAGES.items():
        lines = [
            f"{c + shift} {(x + w / 2) / SIDE} {(y + h / 2) / SIDE} {w / SIDE} {h / SIDE}"
            + confidence
            for c, x, y, w, h in boxes
        ]
        (folder / f"{name[:-4]}.txt").write_text("\n".join(lines), encoding, newline=newline)
    return folder


def ultralytics_id(name):
    return int(name[:-4]) if name[:-4].isdecimal() else name[:-4]


@pytest.mark.parametrize(
    "entry",
    [
        lambda name: {"image_id": list(PAGES).index(name) + 1},
        lambda name: {"image_id": str(list(PAGES).index(name) + 1), "score": "0.05"},
        lambda name: {"image_id": name},
        lambda name: {"file_name": f"C:\\data\\{name}"},
        lambda name: {"image_id": ultralytics_id(name)},
        lambda name: {"image_id": ultralytics_id(name), "file_name": name},
    ],
    ids=["ids", "strings", "names", "windows paths", "stems", "ultralytics"],
)
def test_json_results(entry, score):
    assert score(by_page(entry)) == (1, "")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_json_however_it_was_saved(encoding, score, tmp_path):
    text = json.dumps(by_page(lambda name: {"image_id": name}), indent=2, ensure_ascii=False)
    (tmp_path / "m.json").write_text(text, encoding, newline="\r\n")
    (tmp_path / "m.json.gz").write_bytes(gzip.compress((tmp_path / "m.json").read_bytes()))
    assert score(tmp_path / "m.json") == score(tmp_path / "m.json.gz") == (1, "")


def test_a_whole_coco_file_is_matched_by_names_and_scaled(score):
    order = [2, 0, 1]
    pages = {
        name: [(order[label], *(2 * value for value in box)) for label, *box in boxes]
        for name, boxes in reversed(PAGES.items())
    }
    content = coco(
        pages, ["choice_button", "signature", "TextBox"], width=[1280] * 3, height=[1280] * 3
    )
    content["annotations"] = perfect(content)
    assert score(content) == (1, "")


@pytest.mark.parametrize("saved", [{}, {"newline": "\r\n", "encoding": "utf-16"}])
def test_yolo_text_files(saved, score, tmp_path):
    write_yolo(tmp_path / "predict/labels", **saved)
    assert score(tmp_path / "predict") == (1, "")


def test_a_class_list_names_yolo_classes(score, tmp_path):
    folder = write_yolo(tmp_path / "labels", shift=1)
    (folder / "classes.txt").write_text("Stamp\nText\nCheckBox\nSignature\n")
    assert score(folder) == (1, "")


def test_ids_off_by_one_are_a_warning_that_gives_the_mapping(score, content):
    results = [entry | {"category_id": entry["category_id"] - 1} for entry in perfect(content)]
    value, warnings = score(results)
    assert (value, "off by one" in warnings) == (0, True)
    assert "0=Text,1=CheckBox,2=Signature" in warnings
    assert score(results, class_map={0: "Text", 1: "CheckBox", 2: "Signature"}) == (1, "")


def test_a_high_confidence_cut_is_a_warning(score, content):
    assert "lowest confidence is 0.25" in score(perfect(content, score=0.25))[1]


def test_unmatched_pages_and_bad_entries_are_named_and_the_rest_is_scored(score, content):
    results = perfect(content)
    value, warnings = score([*results, results[0] | {"image_id": 99}, results[0] | {"bbox": [1]}])
    assert value == 1
    assert "1 unmatched page left out, matching no page of the test split by id: 99" in warnings
    assert "a bbox of four numbers: entry 20" in warnings


def test_a_page_with_no_prediction_counts_as_missed(score, content):
    value, warnings = score(perfect(content, ["0007.png", "a.b.png"]))
    assert value == pytest.approx(67 / 101)
    assert "No prediction for 1 annotated page" in warnings


def test_corners_in_place_of_sizes_are_read_as_corners(score, content):
    results = perfect(content)
    for entry in results:
        x, y, width, height = entry["bbox"]
        entry["bbox"] = [x, y, x + width, y + height]
    value, warnings = score(results)
    assert (value, warnings.startswith("Each bbox was read as corners")) == (1, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ('[{"image_id": 1', "line 1"),
        ('{"a": 1}', "expected a list"),
        ('[{"image_id": 1, "category_id": 1, "bbox": [1, 1, 1, 1]}]', "no entry has a score"),
        (
            '[{"image_id": "t", "category_id": 1, "bbox": [1, 1, 1, 1], "score": 1}]',
            "the train split",
        ),
    ],
)
def test_a_useless_file_is_an_error_that_names_it(text, cause, score, tmp_path):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError, match=f"bad.json: .*{cause}"):
        score(tmp_path / "bad.json")


def test_yolo_files_without_confidences_are_an_error(score, tmp_path):
    with pytest.raises(InputError, match=r"0007\.txt, line 1 has no confidence"):
        score(write_yolo(tmp_path / "labels", confidence=""))


def test_ids_do_not_overrule_names_from_another_split(score, content):
    entry = perfect(content)[0] | {"file_name": "t.png"}
    with pytest.raises(InputError, match="predictions for the train split"):
        score([entry])
    value, warnings = score([entry, *(by_page(lambda name: {"image_id": 1, "file_name": name}))])
    assert (value, warnings.startswith("1 unmatched page")) == (1, True)


@pytest.mark.parametrize(
    ("ids", "written"), [([0, 1, 2], [0, 1, 2]), ([1, 3, 4], [1, 3, 4]), ([0, 1, 2], [1, 2, 3])]
)
def test_images_named_by_their_ids_may_be_coco_or_ultralytics(ids, written, tmp_path):
    content = coco({f"{n:012d}.jpg": boxes for n, boxes in enumerate(PAGES.values())})
    results = [
        e | {"category_id": written[e["category_id"]], "file_name": f"{e['image_id']:012d}.jpg"}
        for e in perfect(content)
    ]
    for entries, key in ((content["annotations"], "category_id"), (content["categories"], "id")):
        for entry in entries:
            entry[key] = ids[entry[key]]
    dataset = load(write_json(tmp_path / "test.json", content))
    [model] = evaluate(
        dataset, write_json(tmp_path / "model.json", results), signal="layout"
    ).models
    assert (model.slices["full"].score, model.warnings) == (1, ())


def test_swapped_classes_are_a_warning_that_gives_the_mapping(score, content):
    swap = {1: 1, 2: 3, 3: 2}
    results = [entry | {"category_id": swap[entry["category_id"]]} for entry in perfect(content)]
    assert (
        "another order: the boxes fit the mapping 1=Text,2=Signature,3=CheckBox"
        in score(results)[1]
    )


def test_a_class_map_that_fits_nothing_is_a_warning(score, content):
    assert "class map's Txt had no effect" in score(perfect(content), class_map={"Txt": "Text"})[1]


def test_a_commonforms_class_with_no_box_keeps_its_place(tmp_path):
    pages = {name: [box for box in boxes if box[0] != 1] for name, boxes in PAGES.items()}
    dataset = load(write_shard(tmp_path / "test.parquet", parquet_rows(pages)))
    [model] = evaluate(dataset, write_yolo(tmp_path / "labels"), signal="layout").models
    assert model.slices["full"].per_class == {"Text": 1, "Signature": 1}
