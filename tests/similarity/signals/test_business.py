"""The business signal: which names are one firm's, and which field is compared."""

import pytest

from templateleak_core import InputError, audit, load
from tests.builders import coco, form, write_json


def two_pages(folder, first, second):
    for split, name in (("train", first), ("test", second)):
        write_json(folder / f"{split}.json", coco({split: form(1)}, branch=["x"], vendor=[name]))
    return load(folder)


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("MR. D.I.Y. (M) SDN BHD", "Mr DIY (M) Sdn. Bhd.", True),
        ("Northwind Traders", "NORTWIND TRADERS", True),
        ("Gardenia Bakeries Ltd", "Garden1a Bakeries Ltd", True),
        ("Книжный магазин", "КНИЖНЫЙ МАГАЗИН", True),
        ("Café Müller", "CAFE MULLER", True),
        ("Marketing Services Sdn Bhd", "OJC Marketing Services Sdn Bhd", False),
        ("AB Marketing Enterprise Sdn Bhd", "CD Marketting Enterprise Sdn Bhd", False),
        ("OJC MARKETING SDN BHD", "VIVOPAC MARKETING SDN BHD", False),
        ("ABC Engineering Services Limited", "ABD Engineering Services Limited", False),
        ("Taxi Company 1024", "Taxi Company 1025", False),
        ("東京商事", "大阪商事", False),
    ],
)
def test_typos_are_forgiven_and_different_firms_kept_apart(first, second, same, tmp_path):
    result = audit(two_pages(tmp_path, first, second), signal="business")
    assert result.settings.grouping.field == "vendor"
    assert [outcome.overlap.fraction for outcome in (result.outcome, result.sweep[0])] == [same] * 2


def test_any_field_can_be_picked_and_a_blank_is_no_match(tmp_path):
    dataset = two_pages(tmp_path, "N/A", "n/a")
    assert audit(dataset, signal="business").overlap is None
    assert audit(dataset, field="Branch").overlap.fraction == 1
    with pytest.raises(InputError, match=r"no field named issuer\. There are vendor, branch"):
        audit(dataset, field="issuer")
