import pytest

from templateleak_core.auditing import groups
from templateleak_core.resplitting import checking
from templateleak_core.signals.copies import same_file


@pytest.fixture(autouse=True)
def no_picture_is_read(monkeypatch):
    """These tests are about the files that are written, and OCR would take most of their time.

    The search for copies and the check with the default signal have tests in `resplitting/`.
    """
    monkeypatch.setattr(groups, "copies", lambda dataset, cache, progress: same_file(dataset))
    monkeypatch.setattr(checking, "is_default", lambda settings: True)
