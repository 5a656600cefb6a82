"""`help()` on a public function must be enough to use it."""

import doctest
import inspect
import re
from random import Random

import pytest

import templateleak_core
from tests.builders import coco, write_json

PUBLIC = [getattr(templateleak_core, name) for name in templateleak_core.__all__]
FUNCTIONS = [
    *filter(inspect.isfunction, PUBLIC),
    templateleak_core.Dataset.words,
    templateleak_core.Dataset.pages,
    templateleak_core.Resplit.indices,
    templateleak_core.Check.pick,
    templateleak_core.Evaluation.by_template,
    templateleak_core.Evaluation.compare,
    templateleak_core.Conflicts.table,
    templateleak_core.TemplateKFold,
]
each_function = pytest.mark.parametrize("function", FUNCTIONS, ids=lambda f: f.__name__)


def invoice(vendor):
    random = Random(vendor)
    return [
        (0, random.randrange(400), 20 + 50 * row, random.randrange(40, 200), 20)
        for row in range(12)
    ]


@pytest.fixture
def invoices(tmp_path, monkeypatch):
    """Two of four test vendors are in training, and `results.json` is right on those two alone."""
    monkeypatch.chdir(tmp_path)
    known, new = ["acme", "globex", "initech", "hooli"], ["stark", "wayne"]
    splits = {
        "train": [(vendor, number) for vendor in known for number in (1, 2, 3)],
        "test": [(vendor, 4) for vendor in (*known[:2], *new)],
    }
    for split, pages in splits.items():
        content = coco({f"{vendor}-{number}.png": invoice(vendor) for vendor, number in pages})
        for box in content["annotations"][::12]:
            box["text"] = f"{pages[box['image_id']][0]} invoice"
        write_json(tmp_path / "invoices" / split / "_annotations.coco.json", content)
    found = [box | {"score": 0.9} for box in content["annotations"] if box["image_id"] < 2]
    write_json(tmp_path / "results.json", found)


@each_function
def test_every_parameter_has_one_entry(function):
    entries = re.findall(r"(?m)^(\w+) : \S.*\n    \S", inspect.getdoc(function))
    assert sorted(entries) == sorted(set(inspect.signature(function).parameters) - {"self"})


@each_function
def test_the_example_runs(function, invoices):
    example = doctest.DocTestParser().get_doctest(function.__doc__, {}, function.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
