"""Tables, embeddings, labels and predictions that are in memory give what files give."""

import gc
import io
import json
import subprocess
import sys
import tracemalloc
from copy import deepcopy
from pathlib import Path
from random import Random
from string import ascii_lowercase

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image
from scipy.sparse.csgraph import connected_components
from sklearn.dummy import DummyClassifier
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import cross_validate

from templateleak_core import (
    InputError,
    TemplateKFold,
    audit,
    evaluate,
    load,
    report,
    resplit,
    templates,
)
from templateleak_core.datasets.words.reading import page_texts
from templateleak_core.similarity.signals import given
from templateleak_core.similarity.signals.registry import SIGNALS, usable_signals

REPOSITORY = Path(__file__).parents[1]


@pytest.fixture
def hf():
    return pytest.importorskip("datasets")


def lines_of_words(seed, lines):
    random = Random(seed)
    return [
        " ".join("".join(random.choices(ascii_lowercase, k=6)) for _ in range(4))
        for _ in range(lines)
    ]


@pytest.fixture
def texts():
    """Vendors 0 to 7 are in training, and 5 to 9 in test. The rows are shuffled."""
    pages = [("train", vendor) for vendor in range(8) for _ in range(3)]
    pages += [("test", vendor) for vendor in range(5, 10) for _ in range(2)]
    rows = []
    for number, (split, vendor) in enumerate(pages):
        fixed, filled = (
            lines_of_words(f"vendor {vendor}", 8),
            lines_of_words(number, 1 + number % 2),
        )
        text = "\n".join([*fixed[:4], *filled, f'Total, "net" {number}.50', *fixed[4:]])
        rows.append({"page": f"scan{number}", "split": split, "text": text, "maker": f"m{vendor}"})
    return pd.DataFrame(rows).sample(frac=1, random_state=0)


@pytest.fixture
def boxes(texts):
    rows = [
        {"page": f"{page}.png", "split": split, "maker": maker, "label": "field"}
        | {"xmin": (x := Random(f"{maker} {row}").randrange(400)), "ymin": 50 * row}
        | {"xmax": x + 90.5, "ymax": 50 * row + 20, "width": 600, "height": 800}
        for page, split, maker in texts[["page", "split", "maker"]].to_numpy()
        for row in range(12)
    ]
    return pd.DataFrame(rows).sample(frac=1, random_state=1)


def leaked(table):
    known = table["maker"].isin(table["maker"][table["split"] == "train"])
    return set(table["page"][known & (table["split"] == "test")])


def overlap_of(result):
    return set(result.pages().query("slice == 'overlap'")["page"])


def by_split(table):
    return {split: table[table["split"] == split].drop(columns="split") for split in SPLITS}


def assert_one_audit(first, second):
    a, b = (r.pages().set_index("page").sort_index() for r in (first, second))
    columns = ["document", "split", "slice", "similarity"]
    pd.testing.assert_frame_equal(a[columns], b[columns])
    assert adjusted_rand_score(a["cluster"], b["cluster"]) == 1
    assert first.outcome.to_dict() == second.outcome.to_dict()


SPLITS = ("test", "train")
"""Not in the order that files are read in."""


def test_a_dataframe_a_dataset_dict_and_files_give_one_audit(texts, hf, tmp_path):
    parts = {s: hf.Dataset.from_pandas(t, preserve_index=False) for s, t in by_split(texts).items()}
    hf.DatasetDict(parts).save_to_disk(tmp_path / "saved")
    texts.to_csv(tmp_path / "pages.csv", index=False)
    texts.to_parquet(tmp_path / "pages.parquet")
    expected = audit(load(texts))
    assert overlap_of(expected) == leaked(texts)
    assert expected.pages()["page"].tolist() == texts["page"].tolist()
    others = [hf.DatasetDict(parts), by_split(texts), pa.Table.from_pandas(texts)]
    others += [texts.set_index("page").astype({"split": "category"})]
    others += [texts.assign(text=texts["text"].str.replace("\n", " "))]
    for data in (*others, *(tmp_path / name for name in ("saved", "pages.csv", "pages.parquet"))):
        dataset = load(data)
        assert list(dataset.fields) == ["maker"]
        assert_one_audit(audit(dataset), expected)


def test_select_shuffle_filter_and_class_labels_are_followed(texts, hf):
    data = hf.Dataset.from_pandas(texts, preserve_index=False)
    data = data.class_encode_column("split").class_encode_column("maker").shuffle(seed=1)
    data = data.select(range(3, 30)).filter(lambda row: row["page"] != "scan4").with_format("numpy")
    dataset, expected = load(data), texts.set_index("page").loc[list(data["page"])]
    assert dataset.pages()["page"].tolist() == expected.index.tolist()
    assert dataset.pages()["split"].tolist() == expected["split"].tolist()
    assert dataset.fields["maker"].tolist() == expected["maker"].tolist()
    numbered = {s: hf.Dataset.from_pandas(t) for s, t in by_split(texts).items()}
    with pytest.raises(InputError, match="number the classes of maker differently"):
        load({split: part.class_encode_column("maker") for split, part in numbered.items()})


@pytest.mark.slow
def test_datasets_is_never_imported():
    code = (
        "import sys, pandas, templateleak_core as t;"
        "t.load(pandas.DataFrame({'text': ['a']})); assert 'datasets' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=REPOSITORY).returncode == 0


@pytest.mark.parametrize("text", ["", None, " \n ", "12.50", "Total"])
def test_a_page_without_enough_text_is_never_novel(texts, text):
    texts.loc[texts["page"] == "scan33", "text"] = text
    result = audit(load(texts))
    assert result.pages().set_index("page").loc["scan33", "slice"] == "not_compared"
    assert result.not_compared.table()["cause"].tolist() == ["its text is missing or too short"]


@pytest.mark.parametrize("name", ["sroie", "funsd"])
def test_text_alone_agrees_with_the_full_audit(name, real_data):
    dataset = load(real_data(name))
    full, table = audit(dataset, permutations=1).pages(), dataset.pages()[["page", "split"]]
    table["text"] = page_texts(dataset, range(len(dataset)))
    for text in (table["text"], table["text"].str.replace("\n", " ")):
        found = audit(load(table.assign(text=text)), permutations=1).pages()
        assert (found["slice"] == full["slice"])[full["split"] == "test"].mean() > 0.9


def test_the_latest_dates_go_to_test(texts):
    dates = pd.to_datetime("202" + texts["maker"].str[1:] + "-03-01")
    rows = resplit(load(texts.assign(day=dates)), by="day").indices()
    assert dates.iloc[rows["train"]].max() < dates.iloc[rows["test"]].min()


def test_short_texts():
    train = ["Paid", "Acme Corporation invoice number 17", "Globex delivery note and receipt"]
    test = ["Paid", "Acme Corporation invoice number 52", "Initech purchase order for staplers"]
    dataset = load({"train": pd.DataFrame({"text": train}), "test": pd.DataFrame({"text": test})})
    assert audit(dataset).pages()["slice"][3:].tolist() == ["overlap", "overlap", "novel"]
    words = dataset.words(1)
    assert words["text"].tolist() == train[1].split()
    assert words["left"].isna().all()


def test_a_table_of_text_beside_other_pages_is_left_out(texts, boxes, tmp_path):
    texts.to_csv(tmp_path / "texts.csv", index=False)
    texts.to_parquet(tmp_path / "texts.parquet")
    boxes.to_csv(tmp_path / "boxes.csv", index=False)
    dataset = load(tmp_path)
    assert [part.format for part in dataset.parts] == ["table"]
    assert dataset.left_out()["file"].tolist() == ["texts.csv", "texts.parquet"]


@pytest.mark.parametrize("kind", ["memory", "csv", "parquet", "saved"])
def test_texts_are_exported(texts, hf, kind, tmp_path):
    data, out = texts if kind == "memory" else tmp_path / f"pages.{kind}", tmp_path / "out"
    texts.to_csv(tmp_path / "pages.csv", index=False)
    texts.to_parquet(tmp_path / "pages.parquet")
    hf.Dataset.from_pandas(texts).save_to_disk(tmp_path / "pages.saved")
    fixed = resplit(load(data), out=out)
    written = load(out)
    table = written.pages().assign(text=written.page_texts.to_pylist(), **written.fields)
    assert dict(table[["page", "text"]].to_numpy()) == dict(texts[["page", "text"]].to_numpy())
    assert (set(table["split"]), leaked(table)) == ({"train", "test"}, set())
    assert fixed.after.overlap.overlap_pages == 0


def test_a_table_of_boxes(boxes, tmp_path):
    boxes.to_csv(tmp_path / "boxes.csv", index=False)
    expected = audit(load(tmp_path / "boxes.csv"))
    assert overlap_of(expected) == leaked(boxes)
    listed = [[x, y, 90.5, 20] for x, y in boxes[["xmin", "ymin"]].to_numpy()]
    in_one_cell = boxes.drop(columns=["xmin", "ymin", "xmax", "ymax"]).assign(bbox=listed)
    for data in (boxes, by_split(boxes), in_one_cell):
        assert_one_audit(audit(load(data)), expected)
    for labels in (boxes["maker"], boxes.drop_duplicates("page")["maker"].tolist()):
        assert overlap_of(audit(load(boxes), templates=labels)) == leaked(boxes)
    rows = resplit(load(boxes)).indices()
    assert sorted(np.concatenate(list(rows.values()))) == list(range(len(boxes)))
    assert not set(boxes.iloc[rows["train"]]["maker"]) & set(boxes.iloc[rows["test"]]["maker"])


def test_the_columns_of_a_shard(boxes, tmp_path):
    rows = [
        {"file_name": page, "split": split, "width": 600, "height": 800}
        | {
            "objects": {
                "bbox": [[x, y, 90, 20] for x, y in t[["xmin", "ymin"]].to_numpy().tolist()]
            }
        }
        for (page, split), t in boxes.groupby(["page", "split"])
    ]
    for row in rows:
        row["objects"]["category"] = [0] * 12
    pd.DataFrame(rows).to_parquet(tmp_path / "pages.parquet")
    found = audit(load(pd.DataFrame(rows)))
    assert overlap_of(found) == leaked(boxes)
    assert_one_audit(found, audit(load(tmp_path)))


@pytest.mark.parametrize("kind", ["pil", "bytes", "str", "path", "feature", "feature of paths"])
def test_pictures_alone(kind, hf, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, (3, 40, 30, 3), np.uint8)
    paths = [tmp_path / f"{number}.png" for number in range(3)]
    for path, picture in zip(paths, pixels, strict=True):
        Image.fromarray(picture).save(path)
    cells = {
        "pil": [Image.open(io.BytesIO(path.read_bytes())) for path in paths],
        "bytes": [path.read_bytes() for path in paths],
        "path": paths,
    }.get("pil" if kind == "feature" else kind, list(map(str, paths)))
    columns = {"page": ["c", "a", "b"], "split": ["test", "train", "train"], "image": cells}
    if "feature" in kind:
        dataset = load(hf.Dataset.from_dict(columns).cast_column("image", hf.Image()))
    else:
        dataset = load(pd.DataFrame(columns))
    assert dataset.pages()["page"].tolist() == columns["page"]
    for page, picture in enumerate(pixels):
        assert np.array_equal(dataset.page_image(page, 40), picture)


def test_the_copy_of_a_table(texts, home):
    dataset = load(texts, cache=False)
    folder, result = dataset.root, audit(dataset, templates=texts["maker"], cache=False)
    del dataset
    gc.collect()
    assert folder.is_dir() and not (home / "tables").exists()
    del result
    gc.collect()
    assert not folder.exists()
    assert load(texts).fingerprint == load(texts.copy()).fingerprint != load(texts[1:]).fingerprint


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([1, 2], "found list"),
        ({"train": "folder"}, "found str"),
        ({}, "no rows"),
        (pd.DataFrame({"page": ["a"], "body": ["b"]}), "needs a column named text"),
        (pd.DataFrame({"image": ["missing.png"]}), "files that exist"),
        (pd.DataFrame([["a", "b"]], columns=["text", "text"]), "more than one column"),
        (pd.DataFrame({"page": ["a", None], "x": 1, "y": 1, "w": 1, "h": 1}), "name of its page"),
    ],
)
def test_tables_that_cannot_be_used(data, message):
    with pytest.raises(InputError, match=message):
        load(data)


def vectors_of(table, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(10, 64))[table["maker"].str[1:].astype(int)]
    return centres + 0.1 * rng.normal(size=centres.shape)


@pytest.mark.parametrize("tau", [0.3, 0.8, 0.9])
def test_embeddings_against_every_cosine(tau, monkeypatch):
    monkeypatch.setattr(given, "_TILE", 32)
    rng = np.random.default_rng(0)
    vectors, splits = rng.normal(size=(150, 6)), rng.choice(["train", "test"], 150)
    vectors[7] = 3 * vectors[100]
    result = audit(load(pd.DataFrame({"text": "", "split": splits})), embeddings=vectors, tau=tau)
    cosines, test = cosine_similarity(vectors), splits == "test"
    clusters = connected_components(cosines >= tau)[1]
    assert adjusted_rand_score(clusters, result.pages()["cluster"]) == 1
    assert result.overlap.overlap_pages == np.isin(clusters[test], clusters[~test]).sum()
    nearest = cosines[test][:, ~test].max(axis=1)
    assert result.pages()["similarity"][test].to_numpy() == pytest.approx(nearest, abs=1e-5)


@pytest.mark.slow
def test_embeddings_that_all_match_need_less_memory_than_their_pairs(monkeypatch):
    monkeypatch.setattr(given, "_TILE", 256)
    count = 5000
    dataset = load(pd.DataFrame({"text": "", "split": ["train", "test"] * (count // 2)}))
    vectors = 10 + np.random.default_rng(0).normal(size=(count, 8))
    audit(dataset, templates=range(count), permutations=1)  # Compiles and imports.
    tracemalloc.start()
    result = audit(dataset, embeddings=vectors, permutations=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.overlap.fraction == 1
    assert peak < 4 * count**2 / 2


def test_other_values_never_get_the_cached_result(texts):
    dataset, count = load(texts), len(texts)
    for name, values, fraction in (
        ("embeddings", vectors_of(texts), 0.6),
        ("embeddings", np.eye(count), 0),
        ("templates", texts["maker"], 0.6),
        ("templates", ["one"] * count, 1),
    ):
        assert audit(dataset, **{name: values}).overlap.fraction == fraction
    assert not {"embeddings", "templates"} & {*SIGNALS, *(s.name for s in usable_signals(dataset))}


def test_values_line_up_with_the_rows(texts, tmp_path):
    parts = by_split(texts)
    dataset, joined = load(parts), pd.concat(parts.values())
    per_split = {split: parts[split]["maker"] for split in sorted(SPLITS, reverse=True)}
    named = texts.set_index("page")["maker"].sort_index()
    for labels in (joined["maker"], pa.array(joined["maker"]), per_split, named, named.to_dict()):
        assert overlap_of(audit(dataset, templates=labels)) == leaked(texts)
    for labels in (texts["maker"], {split: per_split[split][::-1] for split in SPLITS}):
        with pytest.raises(InputError, match="another order"):
            audit(dataset, templates=labels)
    vectors = {split: vectors_of(texts)[texts["split"] == split] for split in SPLITS}
    for split, part in parts.items():
        part.to_csv(tmp_path / f"{split}.csv", index=False)
    for data in (parts, texts, tmp_path):
        assert overlap_of(audit(load(data), embeddings=vectors)) == leaked(texts)
    column = pd.Series(list(vectors_of(texts)), texts.index)
    assert overlap_of(audit(load(texts), embeddings=column)) == leaked(texts)


def test_values_that_cannot_be_used(texts):
    dataset, vectors, labels = load(texts), vectors_of(texts), texts["maker"]
    broken = vectors.copy()
    broken[3, 5] = np.nan
    for options, message in (
        ({"embeddings": vectors[1:]}, "33 rows for 34 pages"),
        ({"embeddings": broken}, rf"NaN .* {texts['page'].iloc[3]} \(row 3\)"),
        ({"embeddings": vectors[:, 0]}, "array of numbers"),
        ({"embeddings": [[1], [1, 2]]}, "array of numbers"),
        ({"embeddings": {"train": vectors}}, "all the splits"),
        ({"templates": labels[1:]}, "33 rows for 34 pages"),
        ({"templates": labels.where(labels != "m9")}, "no label for 2 pages"),
        ({"templates": labels.sort_index()}, "another order"),
        ({"templates": "maker"}, "list of labels"),
        ({"templates": labels, "embeddings": vectors}, "only one"),
        ({"templates": labels, "signal": "text"}, "only one"),
        ({"signal": "embeddings"}, "needs embeddings="),
    ):
        with pytest.raises(InputError, match=message):
            audit(dataset, **options)


def test_copies_of_a_text_stay_together_whatever_their_labels(texts):
    texts.loc[texts["page"] == "scan33", "text"] = texts.set_index("page")["text"]["scan0"]
    groups = resplit(load(texts), templates=texts["page"]).pages().set_index("page")["group"]
    assert set(groups.index[groups.duplicated(keep=False)]) == {"scan0", "scan33"}


def test_an_embedding_of_zeros_is_not_compared(texts):
    vectors = vectors_of(texts) * (texts["page"] != "scan33").to_numpy()[:, None]
    result = audit(load(texts), embeddings=vectors)
    assert result.not_compared.table()["page"].tolist() == ["scan33"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["embeddings", "templates"])
def test_scores_report_and_fix_follow_the_given_values(name, texts, tmp_path):
    texts["maker"] = np.roll(texts["maker"], 1)  # So that the pages' own text disagrees.
    dataset = load(texts.drop(columns="page").assign(id=range(len(texts))))
    options = {name: vectors_of(texts) if name == "embeddings" else texts["maker"]}
    right = texts["page"].isin(leaked(texts)).to_numpy()
    answers = pd.DataFrame({"id": range(len(texts)), "maker": texts["maker"].where(right, "none")})
    scores = evaluate(dataset, answers[(texts["split"] == "test").to_numpy()], **options)
    assert scores.audit.slices.overlap.tolist() == right.tolist()
    assert scores.models[0].slices["overlap"].score == 1
    report(scores, tmp_path / "report.html")
    assert f"{name}={name}" in (tmp_path / "report.html").read_text("utf-8")
    assert len(templates(dataset, **options)) == 10
    fixed = resplit(dataset, out=tmp_path / "out", **options)
    assert (fixed.after.signal.name, fixed.after.overlap.overlap_pages) == (name, 0)
    assert (
        adjusted_rand_score(fixed.after.dataset.fields["maker"], fixed.after.clusters.labels) == 1
    )


def test_detections_in_memory_score_as_their_file_does(boxes, tmp_path):
    dataset = load(boxes)
    found = boxes[boxes["page"].isin(leaked(boxes))].assign(score=np.float32(0.5))
    results = [
        {"file_name": row.page, "category_id": "field", "score": row.score}
        | {"bbox": [row.xmin, row.ymin, 90.5, 20]}
        for row in found.itertuples()
    ]
    (tmp_path / "file.json").write_text(json.dumps(results))
    arrays = [row | {"bbox": np.array(row["bbox"])} for row in results]
    models = {"file": tmp_path / "file.json", "list": arrays, "frame": pd.DataFrame(results)}
    scores = evaluate(dataset, models | {"corners": found, "arrow": pa.Table.from_pylist(results)})
    assert [model.gap.value for model in scores.models] == [1] * 5
    assert [model.name for model in evaluate(dataset, results).models] == ["model"]
    assert [m.name for m in evaluate(dataset, [results, found]).models] == ["model", "model (2)"]
    for bad, message in (({"a": []}, "no prediction"), ([1], "lists of dicts"), (3, "lists")):
        with pytest.raises(InputError, match=message):
            evaluate(dataset, bad)


def test_extractions_in_memory_score_as_their_file_does(texts, tmp_path):
    test = texts[texts["split"] == "test"]
    answers = test[["page"]].assign(maker=test["maker"].where(test["page"].isin(leaked(texts))))
    answers.to_json(tmp_path / "file.jsonl", orient="records", lines=True)
    nested = [{"page": page, "fields": {"maker": maker}} for page, maker in answers.to_numpy()]
    models = [tmp_path / "file.jsonl", answers, answers.set_index("page"), nested]
    for model in evaluate(load(texts), models).models:
        assert (model.slices["overlap"].score, model.slices["novel"].score) == (1, 0)


def test_indices_select_the_new_splits(texts, hf):
    parts = hf.DatasetDict({s: hf.Dataset.from_pandas(t) for s, t in by_split(texts).items()})
    dataset, joined = load(parts), hf.concatenate_datasets(list(parts.values()))
    train, test = (joined.select(rows) for rows in resplit(dataset).indices().values())
    assert len(train) + len(test) == len(texts)
    assert not set(train["maker"]) & set(test["maker"])
    pruned = resplit(dataset, strategy="prune-train").indices(within="train")
    assert set(parts["train"].select(pruned["train"])["maker"]) == {f"m{k}" for k in range(5)}
    kept = texts.iloc[resplit(load(texts), strategy="filter-test").indices()["test"]]
    assert sorted(kept["maker"]) == ["m8", "m8", "m9", "m9"]
    with pytest.raises(InputError, match="3 folds"):
        resplit(dataset, folds=3).indices()


def test_scikit_learn_takes_the_splitter(texts):
    cv = deepcopy(TemplateKFold(load(texts.drop(columns="split")), 3))
    found = cross_validate(DummyClassifier(), texts, texts["split"], cv=cv, return_indices=True)
    train, test = found["indices"]["train"], found["indices"]["test"]
    assert sorted(np.concatenate(test)) == list(range(len(texts)))
    for sides in zip(train, test, strict=True):
        assert not set.intersection(*(set(texts["maker"].iloc[rows]) for rows in sides))
    with pytest.raises(InputError, match="X has 33 rows"):
        cv.split(texts[1:])


@pytest.mark.slow
def test_the_example_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notebook, names = json.loads((REPOSITORY / "docs/in-memory.ipynb").read_text("utf-8")), {}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            assert (cell["outputs"], cell["execution_count"]) == ([], None)
            exec("".join(cell["source"]), names)
    assert overlap_of(names["result"]) == leaked(names["df"].rename(columns={"issuer": "maker"}))
    assert names["scores"].models[0].gap.value > 0


def test_given_labels_name_their_templates():
    table = pd.DataFrame({"page": list("abc"), "split": ["train", "test", "test"], "text": ""})
    pages = audit(load(table), templates=["acme", "acme", 7]).pages()
    assert pages["template"].tolist() == ["acme", "acme", "7"]


def test_a_series_is_lined_up_by_page_numbers_or_refused():
    vendors = list("abcd") * 3
    table = pd.DataFrame({"Page": range(111, 99, -1), "Split": ["train"] * 8 + ["test"] * 4})
    table = table.assign(Text="", vendor=vendors, band=pd.cut(range(12), 2))
    dataset = load(table)
    by_page = table.rename(columns={"Page": "page"}).groupby("page")["vendor"].first()
    result = audit(dataset, templates=by_page)
    assert (result.pages()["template"].tolist(), result.overlap.test_pages) == (vendors, 4)
    with pytest.raises(InputError, match="other labels"):
        audit(dataset, templates=by_page.rename_axis(None))
    with pytest.raises(InputError, match="index of X"):
        TemplateKFold(dataset, 2, templates=vendors).split(table[::-1])


@pytest.mark.parametrize("above", ["", "sep=;\r\n", "Export of May;;\r\n;;\r\n"])
def test_a_table_of_text_may_have_a_title_and_empty_rows(tmp_path, above):
    (tmp_path / "t.csv").write_text(
        f"{above}Page;Split;Text\r\na;train;one\r\n;;\r\nb;test;two\r\n"
    )
    dataset = load(tmp_path / "t.csv")
    assert dataset.pages()[["page", "split"]].to_numpy().tolist() == [["a", "train"], ["b", "test"]]
    assert dataset.words("b")["text"].tolist() == ["two"]
