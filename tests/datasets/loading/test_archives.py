"""Loading from zip and tar archives, sound, damaged and unsafe."""

import io
import shutil
import tarfile
import zipfile
from random import Random

import pytest

from templateleak_core import InputError, load
from templateleak_core._runtime.workspace import store_upload
from tests.datasets.formats.same_audit import assert_same
from tests.datasets.formats.writers import SPLITS, write_funsd, write_pdfs


def test_an_uploaded_zip_and_a_zip_for_each_split(tmp_path):
    write_funsd(tmp_path / "set")
    whole = shutil.make_archive(tmp_path / "whole", "zip", tmp_path / "set")
    with open(whole, "rb") as file:
        assert_same(load(store_upload([("Forms.ZIP", file.read())])))
    for split in SPLITS:
        shutil.make_archive(tmp_path / "parts" / split, "zip", tmp_path / f"set/{split}_data")
    assert_same(load(tmp_path / "parts"))


def test_windows_paths_in_a_zip_and_a_changed_zip(tmp_path, home):
    write_pdfs(tmp_path / "set")
    for count in (1, None):
        with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
            for file in sorted((tmp_path / "set").rglob("*.pdf"))[:count]:
                archive.writestr(f"{file.parent.name}\\{file.name}", file.read_bytes())
        dataset = load(tmp_path / "set.zip")
    assert_same(dataset)
    assert len(list(home.glob("archives/*/*"))) == 1


@pytest.mark.parametrize("kind", ["zip", "tar"])
@pytest.mark.parametrize("name", ["../../../../out.json", "{}/out.json", "a\\..\\..\\out.json"])
def test_nothing_is_written_outside(kind, name, tmp_path, home):
    path, name = tmp_path / f"set.{kind}", name.format(tmp_path)
    if kind == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(name, "")
    else:
        with tarfile.open(path, "w") as archive:
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    with pytest.raises(InputError, match=f"set.{kind}: the name .* leads outside"):
        load(path)
    assert not [*tmp_path.rglob("out.json"), *home.rglob("out.json")]


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_links_are_refused(kind, tmp_path):
    link = tarfile.TarInfo("train/a.png")
    link.type, link.linkname = kind, str(tmp_path / "secret.png")
    with tarfile.open(tmp_path / "set.tar", "w") as archive:
        archive.addfile(link)
    with pytest.raises(InputError, match=r"train/a\.png is a link or a device"):
        load(tmp_path / "set.tar")


def test_a_bomb_is_refused_before_it_is_unpacked(tmp_path, home):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("train.json", "")
        archive.filelist[0].file_size = 3 << 30
    member = tarfile.TarInfo("train.json")
    member.size = 3 << 30
    (tmp_path / "set.tar").write_bytes(member.tobuf() + bytes(2048))
    for name in ("set.zip", "set.tar"):
        with pytest.raises(InputError, match=f"{name}: unpacks to over 200 times its size"):
            load(tmp_path / name)
    assert not list(home.rglob("*.json"))


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar"])
def test_a_damaged_archive_loads_or_fails_clearly(kind, tmp_path):
    write_funsd(tmp_path / "set")
    path, rng = (
        tmp_path / shutil.make_archive(tmp_path / "whole", kind, tmp_path / "set"),
        Random(0),
    )
    whole = path.read_bytes()
    for round in range(16):
        place = rng.randrange(len(whole))
        path.write_bytes(whole[:place] + (rng.randbytes(9) + whole[place + 9 :]) * (round % 2))
        try:
            dataset = load(path, cache=False)
        except InputError as error:
            assert path.name in str(error)
        else:
            assert len(dataset) == 9 or dataset.warnings
