"""The kinds of leak, and the overlap between each pair of splits."""

from templateleak_core import audit, load
from tests.builders import coco, form, write_json
from tests.datasets.formats.writers import picture, put


def test_each_kind_is_counted_apart_and_every_pair_of_splits_has_its_overlap(tmp_path):
    splits = {
        "train": ["file.png", "doc.png", "scan_jpg.rf.0a1b.jpg", "form.png"],
        "test": ["copy.png", "part.png", "scan_jpg.rf.ffe2.jpg", "twin.png", "x_jpg.rf.0a1b.jpg"],
        "valid": ["last.png"],
    }
    slots = {"train": [0, 1, 2, 3], "test": [10, 11, 12, 3, 14], "valid": [14]}
    for split, names in splits.items():
        pages = {name: form(slot) for name, slot in zip(names, slots[split], strict=True)}
        documents = ["d" if name in ("doc.png", "part.png") else None for name in names]
        write_json(tmp_path / split / "labels.json", coco(pages, document_id=documents))
        for name in names:
            # The same size and the same end, so that only reading it whole tells it apart.
            look = picture("a") + (b"1" if name in ("file.png", "copy.png") else name[:1].encode())
            put(tmp_path / split / name, look + split[1].encode() * (name[0] == "s") + bytes(600))
    found = audit(load(tmp_path), signal="layout").to_dict()
    assert {kind: leak["examples"] for kind, leak in found["leaks"].items()} == {
        "same_file": [["file.png", "copy.png"]],
        "same_document": [["doc.png", "part.png"]],
        "same_source_image": [["scan_jpg.rf.0a1b.jpg", "scan_jpg.rf.ffe2.jpg"]],
        "same_template": [["form.png", "twin.png"]],
    }
    assert {(row["reference"], row["target"]): row["fraction"] for row in found["split_pairs"]} == {
        ("train", "valid"): 0,
        ("train", "test"): 0.2,
        ("valid", "train"): 0,
        ("valid", "test"): 0.2,
        ("test", "train"): 0.25,
        ("test", "valid"): 1,
    }
