"""Stored jobs stay readable when the classes of their records change."""

import msgspec
import pytest

from templateleak_core._runtime import jobs
from templateleak_core._runtime.jobs import Job, Spec, jobs_about

RECORDS = ["order.json", "order"]
"""The first is stored as JSON, and the second as MessagePack."""


class OldOrder(msgspec.Struct):
    count: int
    file: bytes


class Order(msgspec.Struct):
    pages: int
    file: bytes


def rename_count(kind, name, content):
    if kind == "sample" and name in RECORDS and "count" in content:
        content["pages"] = content.pop("count")
    return content


def create(order, seed=0):
    spec = Spec("sample", "A sample", "forms", {"seed": seed}, {})
    return Job.create(spec, dict.fromkeys(RECORDS, order))


@pytest.fixture
def old(monkeypatch):
    """A job that was written at version 1, after which the program went to version 2."""
    monkeypatch.setattr(jobs, "MIGRATIONS", [])
    job = create(OldOrder(3, b"\xff.pdf"))
    job.save_part("first", boxes=[1, 2])
    jobs.MIGRATIONS.append(rename_count)
    return job


@pytest.mark.parametrize("name", RECORDS)
def test_an_old_record_opens_under_the_new_class(old, name):
    stored = (old.folder / name).read_bytes()
    with pytest.raises(msgspec.ValidationError, match="pages"):
        (msgspec.json if name.endswith(".json") else msgspec.msgpack).decode(stored, type=Order)
    (job,) = jobs_about("forms")
    assert (job.spec.version, job.record(name, Order)) == (1, Order(3, b"\xff.pdf"))
    assert (old.folder / name).read_bytes() == stored


def test_a_resumed_job_may_write_new_records_beside_its_old_ones(old):
    old.save_record("order", Order(4, b""))
    assert [old.record(name, Order).pages for name in RECORDS] == [3, 4]


def test_only_the_steps_after_a_job_s_version_are_applied(old):
    new = create(Order(5, b""), seed=1)
    jobs.MIGRATIONS[0] = lambda *_: pytest.fail("A version 2 job went through the first step.")
    assert (new.spec.version, new.record("order", Order).pages) == (2, 5)


def test_an_old_job_is_found_again_in_the_same_folder_with_its_parts(old):
    again = create(Order(3, b"\xff.pdf"))
    assert again.folder == old.folder
    assert again.folder.name == "sample-54c34a23ffcd01e33d91-1"  # Stored jobs depend on this name.
    assert [part["boxes"].tolist() for part in again.parts()] == [[1, 2]]


def test_a_record_that_a_resumed_job_does_not_write_again_is_still_migrated(old):
    again = Job.create(Spec("sample", "A sample", "forms", {"seed": 0}, {}), {})
    assert (again.folder, again.record("order", Order).pages) == (old.folder, 3)


def test_a_job_of_a_newer_version_is_left_alone(old):
    new = create(Order(5, b""), seed=1)
    assert set(jobs_about("forms")) == {old, new}
    before = {path: path.read_bytes() for path in new.folder.glob("*.*")}
    jobs.MIGRATIONS.clear()
    assert jobs_about("forms") == [old]
    assert create(OldOrder(5, b""), seed=1).folder != new.folder
    assert {path: path.read_bytes() for path in new.folder.glob("*.*")} == before
