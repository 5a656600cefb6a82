"""Naming a revision of a detector on Hugging Face."""

import pytest
from huggingface_hub import constants

from templateleak_core.experiments.models.weights import fetch, find_weights
from tests.datasets.hub import REVISION, hub


@pytest.mark.parametrize(
    ("typed", "identity"),
    [
        ("acme/model@v1.2", "acme/model@v1.2/None"),
        ("hf:acme/model@abc123/runs/best.pt", "acme/model@abc123/runs/best.pt"),
        ("https://huggingface.co/acme/model/blob/abc123/best.pt", "acme/model@abc123/best.pt"),
        ("https://huggingface.co/acme/model/resolve/main/best.pt", "acme/model/best.pt"),
        ("ffdnet-s@abc123", "jbarrow/FFDNet-S@abc123/FFDNet-S.pt"),
        ("FFDNet-S", "jbarrow/FFDNet-S/FFDNet-S.pt"),
    ],
)
def test_a_revision_is_part_of_the_weights_identity(typed, identity):
    assert find_weights(typed).identity() == identity


def test_the_named_revision_is_downloaded_and_kept_for_offline_use(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    warnings = []

    def content(job, typed):
        (folder := tmp_path / job).mkdir()
        return (folder / fetch(find_weights(typed), folder, warnings.append)).read_bytes()

    with hub("acme/model", {"best.pt": b"old"}) as (address, served):
        monkeypatch.setenv("HF_ENDPOINT", address)
        served.commit({"best.pt": b"new"})
        assert content("named", f"acme/model@{REVISION}") == b"old"
        assert (content("newest", "acme/model"), warnings) == (b"new", [])
    assert content("offline", "acme/model") == b"new"
    assert "may be out of date" in warnings[0]
