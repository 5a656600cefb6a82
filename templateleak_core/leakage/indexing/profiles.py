"""Convert between a template's `Profile` and the record that an index keeps of it."""

import io

import numpy as np

from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.reading import pictures_left_out
from templateleak_core.leakage.indexing.records import TemplateRecord
from templateleak_core.leakage.templates.describing import Profile
from templateleak_core.leakage.templates.naming import Description

_PIXELS = 360


def to_record(profile: Profile | None) -> TemplateRecord:
    if profile is None:
        return TemplateRecord()
    found, words = profile.description, profile.words.astype("<i4").tobytes()
    return TemplateRecord(found.issuer, found.is_form, found.title, found.page, words)


def to_profile(record: TemplateRecord) -> Profile:
    description = Description(record.issuer, record.is_form, record.title, page=record.page)
    return Profile(description, np.frombuffer(record.words, "<i4"))


def small_picture(dataset: Dataset, page: int) -> bytes:
    """Return a JPEG of the page, or nothing if its picture is missing or is not to be opened."""
    if pictures_left_out(dataset) or (image := dataset.page_image(page, _PIXELS)) is None:
        return b""
    image.save(buffer := io.BytesIO(), "JPEG", quality=70)
    return buffer.getvalue()
