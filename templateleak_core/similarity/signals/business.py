"""The `business` signal: the same company name but for typos, as Laatiri et al. group SROIE."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.cache import MemoryCache
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.similarity.matching.matches import Collect, Matches
from templateleak_core.similarity.matching.name_join import name_join
from templateleak_core.similarity.matching.names import Names
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals.base import Comparison, Highlights, Signal
from templateleak_core.similarity.signals.box_roles import boxes_with_text, pages_of
from templateleak_core.similarity.signals.spelling import plain_words

_LIKELY_FIELD = re.compile(
    r"company|business|vendor|issuer|supplier|merchant|seller|store|shop", re.I
)
_COMPANY_FIELD = re.compile(rf"(.*\W)?({_LIKELY_FIELD.pattern})([ _.-]?(name|id))?", re.I)
_NO_VALUE = ("", "na", "nan", "none", "null", "unknown")


@dataclass(frozen=True)
class _Names:
    values: pd.Series
    """Each page's value as written."""
    groups: Ints
    """Each page's index into `words`, or -1. Names that differ only in spacing share one."""
    words: list[str]

    @cached_property
    def spelled(self) -> Names:
        return Names.of(self.words)


_NAMES: MemoryCache[_Names] = MemoryCache(6)


def field_choices(dataset: Dataset) -> list[str]:
    """List the key fields, metadata columns, and classes such as `vendor` whose boxes have text."""
    classes = [(i, name) for i, name in enumerate(dataset.classes) if _LIKELY_FIELD.search(name)]
    used = dataset.boxes.classes[boxes_with_text(dataset)] if classes else np.zeros(0)
    names = dict.fromkeys([*dataset.fields.columns, *(name for i, name in classes if i in used)])
    return sorted(
        names, key=lambda name: (not _LIKELY_FIELD.search(name), "address" in name.lower())
    )


def missing_input(dataset: Dataset) -> str | None:
    return None if field_choices(dataset) else "a key field or a metadata column, such as company"


def comparable(dataset: Dataset, grouping: Grouping) -> Flags:
    return _names(dataset, grouping).groups >= 0


def companies(dataset: Dataset) -> Ints | None:
    """Number each page's company, with -1 for none. Return None if no field names a company."""
    names = _company_names(dataset)
    return names.groups if names else None


def company_names(dataset: Dataset) -> pd.Series | None:
    """Return each page's company as written, if it has one. None if no field names a company."""
    names = _company_names(dataset)
    return names.values.where(names.groups >= 0) if names else None


def field_values(dataset: Dataset, field: str | None) -> pd.Series | None:
    """Return each page's value in a field, if it has one. With no field, it is the company."""
    if field is None:
        return company_names(dataset)
    names = _names(dataset, Grouping(field=field))
    return names.values.where(names.groups >= 0)


def _company_names(dataset: Dataset) -> _Names | None:
    named = [name for name in field_choices(dataset) if _COMPANY_FIELD.fullmatch(name)]
    return _names(dataset, Grouping(field=named[0])) if named else None


def match(
    dataset: Dataset, grouping: Grouping, floor: float, collect: Collect, progress: Progress
) -> Matches:
    names = _names(dataset, grouping)
    collector, page_counts = collect(names.groups), np.bincount(names.groups[names.groups >= 0])
    name_join(names.spelled, page_counts, floor, collector, progress)
    return collector.finish(floor)


def score(dataset: Dataset, grouping: Grouping, first: Ints, second: Ints) -> Floats:
    names = _names(dataset, grouping)
    return names.spelled.similarity(names.groups[first], names.groups[second])


def compare(dataset: Dataset, grouping: Grouping, first: int, second: int) -> Comparison:
    names = _names(dataset, grouping)
    value = float(score(dataset, grouping, np.array([first]), np.array([second]))[0])
    a, b = (names.values.iloc[page] for page in (first, second))

    def highlights(page: int) -> Highlights:
        """Mark the boxes that spell the name, or a good part of it."""
        marked, texts = np.zeros(dataset.box_counts[page], bool), dataset.boxes.texts
        if texts is not None:
            name = names.words[names.groups[page]].replace(" ", "")
            plain = plain_words(texts[dataset.boxes.rows(page)]).to_pylist()
            lines = (line.replace(" ", "") for line in plain)
            marked[:] = [name in w or (w in name and 4 * len(w) > len(name)) for w in lines]
        return Highlights(marked, np.zeros_like(marked))

    reason = (
        f"“{a}” on both pages" if a == b else f"“{a}” on the first page and “{b}” on the second"
    )
    return Comparison(value, f"{grouping.field} is {reason}", highlights(first), highlights(second))


def _names(dataset: Dataset, grouping: Grouping) -> _Names:
    def work() -> _Names:
        values = _values(dataset, str(grouping.field))
        texts = pa.array(values.to_numpy(), pa.string(), from_pandas=True)
        words = pd.Series(plain_words(texts), dtype="str")
        words = words.str.normalize("NFKD").str.replace("[\u0300-\u036f]", "", regex=True)
        joined = words.str.replace(" ", "")
        groups = pd.factorize(joined.mask(joined.isin(_NO_VALUE)), sort=True)[0]
        named = groups >= 0
        return _Names(values, groups, words[named].groupby(groups[named]).min().tolist())

    return _NAMES.get((dataset.fingerprint, grouping.field), work)


def _values(dataset: Dataset, field: str) -> pd.Series:
    if field in dataset.fields or dataset.boxes.texts is None:
        return dataset.fields[field]
    of_class = dataset.boxes.classes == dataset.classes.index(field)
    boxes = np.flatnonzero(of_class & boxes_with_text(dataset))
    texts = pd.Series(dataset.boxes.texts.take(boxes), dtype="str")
    return texts.groupby(pages_of(dataset, boxes)).agg(" ".join).reindex(range(len(dataset)))


SIGNAL = Signal(
    name="business",
    version=1,
    default_tau=0.9,
    floor=0.8,
    compared_noun="names",
    blind_spot="The business signal compares one field alone. It misses a template that several "
    "firms use, and a firm that goes by two names",
    missing_input=missing_input,
    comparable=comparable,
    match=match,
    score=score,
    compare=compare,
    sweep=(0.8, 0.85, 0.95, 1.0),
    field_choices=field_choices,
)
