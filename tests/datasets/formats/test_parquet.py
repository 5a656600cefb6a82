"""Hugging Face parquet shards: their boxes, class names and embedded images."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from templateleak_core import InputError, audit, load
from tests.builders import form, parquet_rows, random_splits, write_coco, write_shard


def with_images(rows):
    for shade, row in enumerate(rows):
        buffer = io.BytesIO()
        Image.new("L", (8, 8), shade).save(buffer, "PNG")
        row["image"] = {"bytes": buffer.getvalue(), "path": None}
    return rows


def test_shards_give_the_same_audit_as_coco(tmp_path):
    splits = random_splits(2)
    for split, pages in splits.items():
        rows = parquet_rows(pages)
        for number, part in enumerate((rows[:4], rows[4:])):
            write_shard(tmp_path / f"shards/data/{split}-0000{number}-of-00002.parquet", part)
    shards, files = (
        audit(load(tmp_path / "shards"), signal="layout"),
        audit(load(write_coco(tmp_path / "c", **splits)), signal="layout"),
    )
    assert shards.dataset.format == "parquet"
    assert shards.to_dict()["sweep"] == files.to_dict()["sweep"]
    assert shards.pages().equals(files.pages())


def test_each_page_shows_the_image_in_its_row(tmp_path):
    rows = with_images(parquet_rows({f"p{i}": form(1) for i in range(30)}))
    dataset = load(write_shard(tmp_path / "train.parquet", rows, row_group_size=11))
    assert [dataset.page_image(p, 8).getpixel((0, 0))[0] for p in range(30)] == list(range(30))


def test_loading_never_reads_the_image_column(tmp_path):
    path = write_shard(tmp_path / "train.parquet", with_images(parquet_rows({"a": form(1, 2)})))
    group, data = pq.read_metadata(path).row_group(0), bytearray(path.read_bytes())
    columns = map(group.column, range(group.num_columns))
    images = next(column for column in columns if column.path_in_schema == "image.bytes")
    start, size = images.dictionary_page_offset, images.total_compressed_size
    data[start : start + size] = b"\xff" * size
    path.write_bytes(data)
    dataset = load(path)
    assert dataset.box_counts.tolist() == [2]
    assert dataset.page_image(0, 8) is None


def test_class_ids_get_commonforms_names_unless_the_shard_names_them(tmp_path):
    rows = parquet_rows({"a": [(2, 1, 1, 5, 5), (0, 1, 1, 5, 5)]})
    counts = load(write_shard(tmp_path / "a.parquet", rows)).class_counts.sum(axis=1)
    assert counts.astype(bool).to_dict() == {"Text": True, "CheckBox": False, "Signature": True}
    features = {"objects": {"category": {"feature": {"names": ["logo", "date", "sum"]}}}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.Table.from_pylist(rows, metadata=metadata), tmp_path / "b.parquet")
    counts = load(tmp_path / "b.parquet").class_counts.sum(axis=1)
    assert counts.to_dict() == {"logo": 1, "date": 0, "sum": 1}


def test_objects_may_be_a_list_of_structs(tmp_path):
    rows = parquet_rows({"a": [], "b": [], "c": []})
    objects = ([{"bbox": [1, 2, 3, 4], "category_id": 1}], None, [])
    rows = [row | {"objects": value} for row, value in zip(rows, objects, strict=True)]
    dataset = load(write_shard(tmp_path / "train.parquet", rows))
    assert (dataset.box_counts.tolist(), dataset.boxes.xywh.tolist()) == ([1, 0, 0], [[1, 2, 3, 4]])


def test_bad_boxes_cost_only_themselves(tmp_path):
    rows = parquet_rows({"uneven": form(1, 2), "short": form(1, 2), "null": [], "good": form(3)})
    rows[0]["objects"]["category"].pop()
    rows[1]["objects"]["bbox"][1].pop()
    rows[2]["objects"] = None
    dataset = load(write_shard(tmp_path / "train.parquet", rows))
    assert dataset.box_counts.tolist() == [0, 1, 0, 1]
    assert dataset.findings.rejected_boxes == 3
    assert "box 2 on short" in dataset.warnings[0]


def test_a_damaged_or_foreign_shard_is_an_error_that_names_it(tmp_path):
    whole = write_shard(tmp_path / "train.parquet", parquet_rows({"a": form(1)}))
    (tmp_path / "test.parquet").write_bytes(whole.read_bytes()[:200])
    with pytest.raises(InputError, match=r"test\.parquet: cannot be read as parquet"):
        load(tmp_path)
    write_shard(tmp_path / "test.parquet", [{"file_name": "a", "width": 1, "height": 1}])
    with pytest.raises(InputError, match=r"test\.parquet: has no column named objects"):
        load(tmp_path)
