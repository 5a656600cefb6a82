"""Which split each page is in, by its path or by a splits file."""

import pytest

from templateleak_core import InputError, load
from templateleak_core.datasets.split_names import split_of_path
from tests.builders import coco, form, write_coco, write_json, write_pdf


@pytest.mark.parametrize(
    ("file", "split"),
    [
        ("train.full.json", "train"),
        ("annotations/instances_val2017.json", "valid"),
        ("data/test-00000-of-00002.parquet", "test"),
        ("Validation/a.json", "valid"),
        ("training_data/a.json", "train"),
        ("myTestSet/a.json", "test"),
        ("train/lab-test/a.json", "train"),
        ("speed_test/train.json", "train"),
        ("train_test_split/dev/a.json", "valid"),
        ("latest/contest_interval_restraint.json", None),
    ],
)
def test_split_names(file, split):
    assert split_of_path(file) == split


def splits_of(dataset):
    table = dataset.document_table
    return {name: dataset.splits[s] for name, s in zip(table["name"], table["split"], strict=True)}


@pytest.mark.parametrize(
    ("files", "splits"),
    [
        (["train/test.pdf", "test/b.pdf"], ["train", "test"]),
        (["train_1.pdf", "test_1.pdf"], ["train", "test"]),
        (["blood test.pdf", "b.pdf", "c.pdf"], ["unassigned"] * 3),
        (["train/a.pdf", "test.pdf"], ["train", "unassigned"]),
    ],
)
def test_a_pdfs_name_gives_its_split_only_if_most_names_do(files, splits, tmp_path):
    for file in files:
        write_pdf(tmp_path / file, [[]])
    found = splits_of(load(tmp_path))
    assert [found[file.split("/")[-1]] for file in files] == splits


@pytest.fixture
def folder(tmp_path):
    names = ["0000011-0.png", "0000011-1.png", "0000022-0.png"]
    return write_coco(tmp_path / "set", all=dict.fromkeys(names, form(1)))


@pytest.mark.parametrize(
    "data",
    [
        b"document,split\n0000011,train\n0000022,test\n",
        b"0000011,train\n0000022,test",
        "Split;Document\r\nTRAINING ; 0000011\r\n;\r\nTest;0000022\r\n".encode("utf-16"),
        b'\xef\xbb\xbfMy splits\n\n"document"\t"split"\tnote\n11\ttrain\t\xe2\x82\xac\n22\ttest\n',
        b"sep=;\ndocument;split\n11;train\n11;train\n22.0;test\n",
    ],
)
def test_a_splits_table_however_it_was_saved(data, folder, tmp_path):
    (tmp_path / "s.csv").write_bytes(data)
    dataset = load(folder, splits=tmp_path / "s.csv")
    assert splits_of(dataset) == {"0000011": "train", "0000022": "test"}
    assert dataset.warnings == ()


def test_spacing_in_names_does_not_matter(tmp_path):
    write_coco(tmp_path, all={" my form.png ": form(1)})
    (tmp_path / "splits.csv").write_text("document,split\nMy\u00a0form,test\n", "utf-8")
    assert splits_of(load(tmp_path)) == {"my form.png": "test"}


def test_what_a_table_leaves_out_or_adds_is_reported(folder):
    (folder / "splits.csv").write_text("document,split\n0000011,holdout\nghost,test\n")
    dataset = load(folder)
    assert splits_of(dataset) == {"0000011": "holdout", "0000022": "unassigned"}
    assert "ghost (line 3)" in dataset.warnings[0]
    assert "0000022" in dataset.warnings[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "expected a CSV with the columns document and split"),
        ("a,b\n1,2\n", "expected a CSV"),
        ("document,split\n", "has no row"),
        ("document,split\nx,train\n", "none of its documents"),
        ("document,split\n0000011,train\n0000011,test\n", "line 3.*line 2"),
        ("document,split\n0000011,train\n11,test\n", "line 3.*line 2"),
    ],
)
def test_an_unusable_table_is_an_error(text, cause, folder, tmp_path):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(InputError, match=rf"s\.csv.*{cause}"):
        load(folder, splits=tmp_path / "s.csv")


def test_pdfs_are_listed_by_name_stem_or_path_unless_that_is_ambiguous(tmp_path):
    for file in ("train/a.pdf", "train/b.pdf", "x/c.pdf", "y/c.pdf"):
        write_pdf(tmp_path / file, [[]], drawing=f"% {file}".encode())
    table = tmp_path / "s.csv"
    table.write_text("document,split\nA,test\ntrain\\b.pdf,val\nx/c.pdf,train\ny/c,test\n")
    wanted = {"a.pdf": "test", "b.pdf": "valid", "x/c.pdf": "train", "y/c.pdf": "test"}
    assert splits_of(load(tmp_path, splits=table)) == wanted
    table.write_text("document,split\nc.pdf,test\n")
    with pytest.raises(InputError, match=r"could mean x/c\.pdf, y/c\.pdf"):
        load(tmp_path, splits=table)


def test_a_table_may_name_pages_instead_of_documents(tmp_path):
    names = ["0000001-0.png", "0000001-1.png", "0000002-0.png", "0000002-1.png"]
    write_json(tmp_path / "all.json", coco(dict.fromkeys(names, form(1))))
    splits = ["train", "train", "train", "test"]
    rows = [f"{name},{split}" for name, split in zip(names, splits, strict=True)]
    (tmp_path / "splits.csv").write_text("\n".join(["document,split", *rows]))
    dataset = load(tmp_path)
    assert [dataset.split_name(page) for page in range(4)] == splits
    assert dataset.shared_documents["name"].tolist() == ["0000002", "0000002"]


@pytest.mark.parametrize(
    ("files", "splits"),
    [
        (["trainval", "test"], ("train", "test")),
        (["train", "trainval", "test"], ("train", "test", "unassigned")),
    ],
)
def test_trainval_trains_unless_another_file_does(files, splits, tmp_path):
    for file in files:
        write_json(tmp_path / f"{file}.json", coco({f"{file}.png": form(1)}))
    assert load(tmp_path).splits == splits


@pytest.mark.parametrize("file", ["{}/labels.json", "annotations/instances_{}.json"])
def test_other_names_can_be_mapped_to_splits(file, tmp_path):
    for name in ("train", "holdout", "extra"):
        write_json(tmp_path / file.format(name), coco({f"{name}.png": form(1)}))
    assert "2 pages in no split" in load(tmp_path).warnings[0]
    dataset = load(tmp_path, split_names={"Holdout": "TEST", "extra": "train"})
    assert (dataset.summary()["pages"].to_dict(), dataset.warnings) == ({"train": 2, "test": 1}, ())
    with pytest.raises(InputError, match="No group of pages is called final"):
        load(tmp_path, split_names={"final": "test"})
