"""Replacing an export loses nothing of the user's, and makes no page of the user's files."""

import json
import os
import shutil

import pytest

from templateleak_core import load, resplit
from templateleak_core.leakage.resplitting import export_folder
from templateleak_core.leakage.resplitting.resplit import write_resplit
from tests.builders import coco, form
from tests.datasets.exporting.test_round_trip import SHARES, contents
from tests.datasets.formats.writers import WRITERS, picture, put

pytestmark = pytest.mark.usefixtures("no_picture_is_read")

MARKER = ".templateleak-export"
LABELS = "0 0.5 0.5 0.1 0.1\n"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def aside(tmp_path):
    return tmp_path / "out-replaced"


@pytest.fixture
def export(tmp_path, out):
    """Writes the small data set, in a format, to a folder. Its first call picks the format."""

    def export(source="yolo", to=out, **options):
        if not (tmp_path / "set").exists():
            WRITERS[source](tmp_path / "set")
        options = options if "folds" in options else {"shares": SHARES} | options
        return resplit(load(tmp_path / "set"), signal="layout", out=to, overwrite=True, **options)

    return export


def files(folder):
    return {path.as_posix(): content for path, content in contents(folder).items()}


def add(folder, added):
    return {name: put(folder / name, content).read_bytes() for name, content in added.items()}


def pages(folder):
    dataset = load(folder, cache=False)
    return {(dataset.split_name(p), dataset.page_name(p)) for p in range(len(dataset))}


@pytest.mark.slow
@pytest.mark.parametrize("source", WRITERS)
def test_the_users_files_stay_in_place_and_ours_go(source, export, out, tmp_path):
    export(source)
    mine = add(out, {"runs/best.pt": "weights", ".git/HEAD": "main", "train/notes.md": "mine"})
    (out / "runs" / "empty").mkdir()
    (out / "runs").chmod(0o700)
    result = export(seed=5)
    found, fresh = files(out), files(export(seed=5, to=tmp_path / "fresh").out) | mine
    # A workbook holds the time at which it was written, and the export's list holds its checksum.
    timed = {"boxes.xlsx", ".templateleak-export"} if "boxes.xlsx" in fresh else set()
    assert found.keys() == fresh.keys()
    assert {name for name in found if found[name] != fresh[name]} <= timed
    assert ((out / "runs" / "empty").is_dir(), (out / "runs").stat().st_mode & 0o777) == (1, 0o700)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fresh", "out", "set"]
    assert not any("Moved" in warning for warning in result.warnings)
    export(seed=6)
    assert mine.items() <= files(out).items()


def test_what_training_leaves_in_a_yolo_export_stays(export, out, aside):
    export()
    mine = add(
        out,
        {
            "runs/detect/train/val_batch0.jpg": picture("batch"),
            "runs/detect/train/args.yaml": "epochs: 3\n",
            "runs/detect/predict/labels/lease.txt": LABELS,
            "train/labels.cache": "cache",
            "todo.txt": "Train for longer.",
        },
    )
    export(seed=5)
    assert mine.items() <= files(out).items()
    assert (len(load(out)), aside.exists()) == (9, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "added"),
    [
        ("yolo", {"train/images/mine.png": picture("a"), "train/labels/mine.txt": LABELS}),
        ("yolo", {"extra/images/mine.png": picture("a"), "extra/labels/mine.txt": LABELS}),
        ("yolo", {"test.json": json.dumps(coco({"mine.png": form(1)}))}),
        ("coco", {"train2017/flipped.png": picture("a")}),
        ("coco", {"annotations/instances_train_more.json": json.dumps(coco({"a.png": form(1)}))}),
        ("pdf", {"train/mine.pdf": "%PDF-1.4"}),
    ],
)
def test_files_that_would_be_read_as_data_are_set_aside(
    source, added, export, out, aside, tmp_path
):
    export(source)
    mine, weights = add(out, added), add(out, {"runs/best.pt": "weights"})
    result = export(seed=5)
    assert files(aside) == mine
    assert files(out) == files(export(seed=5, to=tmp_path / "fresh").out) | weights
    assert str(aside) in result.warnings[-1]
    assert all(name in result.warnings[-1] for name in added)


@pytest.mark.slow
def test_a_folder_of_pictures_gains_no_page_and_still_opens(out, aside, tmp_path):
    for number in range(10):
        put(tmp_path / "set" / f"{number}.png", picture(str(number)))
    options = {"signal": "image", "out": out, "overwrite": True}
    resplit(load(tmp_path / "set"), **options)
    wanted = files(out) | add(out, {"runs/best.pt": "weights"})
    mine = add(out, {"runs/train/batch.png": picture("batch"), "runs/log.json": "{broken"})
    resplit(load(tmp_path / "set"), **options)
    assert (files(out), files(aside)) == (wanted, mine)


def test_an_edited_file_is_set_aside_even_with_its_old_size_and_time(export, out, aside):
    export()
    label = next(path for path in sorted(out.glob("*/labels/*")) if path.read_text())
    status, edited = label.stat(), "1" + label.read_text()[1:]
    label.write_text(edited)
    os.utime(label, ns=(status.st_atime_ns, status.st_mtime_ns))
    original = files(out) | {label.relative_to(out).as_posix(): ("0" + edited[1:]).encode()}
    export()
    assert files(aside) == {label.relative_to(out).as_posix(): edited.encode()}
    assert files(out) == original


@pytest.mark.slow
def test_files_at_paths_that_the_new_export_needs_are_set_aside(export, out, aside, tmp_path):
    export(format="coco")
    mine = add(out, {"data.yaml": "mine", "train/labels": "a file", "test/images/x/y.md": "free"})
    export()
    assert files(aside) == {name: mine[name] for name in ("data.yaml", "train/labels")}
    assert files(out) == files(export(to=tmp_path / "fresh").out) | {"test/images/x/y.md": b"free"}


def test_links_are_kept_or_set_aside_and_never_followed(export, out, aside, tmp_path):
    export()
    wanted = pages(out)
    add(tmp_path / "disk", {"runs/best.pt": "weights", "more/labels/a.txt": LABELS})
    shutil.move(out / "train" / "images", tmp_path / "disk" / "images")
    disk = files(tmp_path / "disk")
    links = {"runs": "../disk/runs", "more": "../disk/more", "train/images": "../../disk/images"}
    for name, target in links.items():
        (out / name).symlink_to(target)
    export()
    assert files(tmp_path / "disk") == disk
    assert (os.readlink(out / "runs"), pages(out)) == ("../disk/runs", wanted)
    for name in ("more", "train/images"):
        assert (os.readlink(aside / name), (out / name).is_symlink()) == (links[name], False)


@pytest.mark.slow
def test_folds_keep_the_users_files_too(export, out, aside, tmp_path):
    export(folds=3)
    mine = add(out, {"fold-1/runs/best.pt": "1", "fold-3/runs/best.pt": "3", "plot.png": "all"})
    page = add(out, {"fold-2/test/labels/mine.txt": LABELS})
    export(folds=2)
    assert files(out) == files(export(folds=2, to=tmp_path / "fresh").out) | mine
    assert files(aside) == page


@pytest.mark.slow
def test_one_fold_can_be_replaced_by_itself(export, out, tmp_path):
    export(folds=2)
    mine = add(out / "fold-1", {"runs/best.pt": "1"})
    export(to=out / "fold-1")
    assert files(out / "fold-1") == files(export(to=tmp_path / "fresh").out) | mine
    assert sorted(path.name for path in out.iterdir()) == [MARKER, "fold-1", "fold-2", "splits.csv"]


@pytest.mark.slow
@pytest.mark.parametrize("marker", ['{"version": 1}\n', '{"version": 3, "files": {}}', "{"])
def test_an_export_with_no_list_is_set_aside_whole(marker, export, out, aside, tmp_path):
    export()
    wanted = pages(out)
    add(out, {MARKER: marker, "runs/best.pt": "weights"})
    assert pages(out) == wanted
    before, earlier = files(out), add(aside, {"kept.md": "from the time before"})
    result = export(seed=5)
    assert (files(tmp_path / "out-replaced-2"), files(aside)) == (before, earlier)
    assert f"moved whole to {tmp_path / 'out-replaced-2'}." in result.warnings[-1]
    assert files(out) == files(export(seed=5, to=tmp_path / "fresh").out)


def test_an_export_that_was_copied_is_still_known_as_ours(export, out, tmp_path):
    shutil.copytree(export(to=tmp_path / "first").out, out, copy_function=shutil.copyfile)
    export(seed=5)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first", "out", "set"]


def test_without_hard_links_the_users_files_are_copied(export, out, aside, monkeypatch):
    def refuse(*_):
        raise PermissionError

    export()
    add(out, {"runs/best.pt": "weights"})
    monkeypatch.setattr(os, "link", refuse)
    export(seed=5)
    assert (files(out)["runs/best.pt"], aside.exists()) == (b"weights", False)


def test_a_file_that_is_written_meanwhile_is_not_lost(export, out, aside, monkeypatch):
    def swap(place, draft, original=export_folder._swap):
        add(place, {"runs/last.pt": "just saved", "data.yaml": "just edited"})
        return original(place, draft)

    export()
    monkeypatch.setattr(export_folder, "_swap", swap)
    export(seed=5)
    assert files(aside) == {"runs/last.pt": b"just saved", "data.yaml": b"just edited"}


@pytest.mark.slow
def test_an_interruption_at_any_step_leaves_everything_as_it_was(export, out, tmp_path):
    export()
    add(out, {"runs/best.pt": "weights", "test/labels/mine.txt": LABELS, "data.yaml": "edited"})
    planned, steps = export(seed=5, to=None), []
    shutil.copytree(out, tmp_path / "trial")
    write_resplit(planned, tmp_path / "trial", None, True, lambda step, _: steps.append(step))
    before = files(tmp_path)
    for last in {0, len(steps) - 1, *(n for n in range(1, len(steps)) if steps[n] != steps[n - 1])}:
        left = iter(range(last))

        def progress(step, fraction, left=left):
            if next(left, None) is None:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            write_resplit(planned, out, None, True, progress)
        assert files(tmp_path) == before


def test_a_failure_between_the_two_moves_puts_the_earlier_export_back(export, out, monkeypatch):
    def rename(source, target, original=os.rename):
        if ".draft-" in str(source):
            raise KeyboardInterrupt
        original(source, target)

    export()
    add(out, {"runs/best.pt": "weights"})
    before = files(out.parent)
    monkeypatch.setattr(os, "rename", rename)
    with pytest.raises(KeyboardInterrupt):
        export(seed=5)
    assert files(out.parent) == before
