"""Choose the demo's documents, and so plant its leak.

A page's `template` is the truth that an audit should recover. Every copy, revision, filled-in
version and scan of a page has that page's template.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

from templateleak_core.datasets.demo.layout import (
    Items,
    Style,
    form_pages,
    instructions_page,
    much_revised,
    new_style,
    slightly_revised,
)
from templateleak_core.datasets.demo.wording import Wording, all_wordings

SEED = 40
_POPULAR_COPIES = (6, 4, 3)
"""How many more times each of the first forms is in training, so that some clusters are large."""
_VALID_ONLY, _TEST_ONLY = 6, 13
_TWO_PAGE_SHARE = 0.4
_WITH_INSTRUCTIONS = (4, 7, 17, 18, 29, 46, 53, 60, 73, 79, 86, 90)
"""The forms that end with a page of instructions. No two of them are on the same subject."""


@dataclass(frozen=True)
class Page:
    items: Items
    template: str | None
    """None for a blank page."""
    is_instructions: bool = False


@dataclass(frozen=True)
class Document:
    wording: Wording
    style: Style
    pages: tuple[Page, ...]
    edition: int = 1
    filled: bool = False
    scan_turn: int | None = None
    """For a scan of the first page, its rotation in degrees. None for a fillable PDF."""
    split: str = ""
    number: int = 0
    """A serial number, printed on each page so that no two files are the same."""

    @property
    def name(self) -> str:
        scan = "" if self.scan_turn is None else "-scan"
        return f"{self.wording.subject}-{self.number:04d}{scan}.pdf"

    @property
    def pages_in_file(self) -> tuple[Page, ...]:
        return self.pages if self.scan_turn is None else self.pages[:1]


def plan_documents() -> list[Document]:
    rng = Random(SEED)
    forms = [
        _original(wording, position in _WITH_INSTRUCTIONS, rng)
        for position, wording in enumerate(all_wordings(rng))
    ]
    trained, unseen = forms[: -_VALID_ONLY - _TEST_ONLY], forms[-_VALID_ONLY - _TEST_ONLY :]
    valid_only, test_only = unseen[:_VALID_ONLY], unseen[_VALID_ONLY:]
    popular, ordinary = trained[: len(_POPULAR_COPIES)], trained[len(_POPULAR_COPIES) :]
    repeats = [
        _filled(_small_revision(form, rng) if copy % 3 == 2 else form)
        for form, copies in zip(popular, _POPULAR_COPIES, strict=True)
        for copy in range(copies)
    ]
    splits = {
        "train": [
            *(_filled(form) if place % 3 == 2 else form for place, form in enumerate(trained[:-1])),
            _with_blank_page(trained[-1]),
            *repeats,
            _scan(popular[1]),
        ],
        "valid": [*valid_only, _filled(popular[0]), _small_revision(ordinary[40], rng)],
        "test": [
            # The planted leak: training forms that come again.
            *(_filled(form) for form in (*popular, *ordinary[:9])),
            *(_small_revision(form, rng) for form in (*popular[:2], *ordinary[9:18])),
            *ordinary[18:23],
            _with_blank_page(ordinary[23]),
            *(_large_revision(form, rng) for form in ordinary[24:30]),
            *(_scan(form) for form in (popular[0], *ordinary[30:32])),
            _scan(ordinary[32], turn=90),
            # Novel: forms that are seen only in validation, or nowhere else.
            *(_filled(form) for form in (*valid_only[:2], *test_only[:4])),
            *test_only[3:-1],
            _scan(test_only[-1]),
        ],
    }
    placed = [replace(document, split=split) for split in splits for document in splits[split]]
    numbers = rng.sample(range(1, 10_000), len(placed))
    return [replace(doc, number=number) for doc, number in zip(placed, numbers, strict=True)]


def _original(wording: Wording, with_instructions: bool, rng: Random) -> Document:
    style, name = new_style(rng), f"{wording.issuer}: {wording.title}"
    count = 2 if rng.random() < _TWO_PAGE_SHARE else 1
    pages = [
        Page(items, f"{name} (page {number})")
        for number, items in enumerate(form_pages(wording, style, count, rng), 1)
    ]
    if with_instructions:
        pages.append(Page(instructions_page(wording, style, rng), f"{name} (instructions)", True))
    return Document(wording, style, tuple(pages))


def _filled(form: Document) -> Document:
    return replace(form, filled=True)


def _scan(form: Document, turn: int = 0) -> Document:
    return replace(form, filled=True, scan_turn=turn)


def _with_blank_page(form: Document) -> Document:
    return replace(form, pages=(*form.pages, Page((), None)))


def _small_revision(form: Document, rng: Random) -> Document:
    return _revision(form, 2, lambda items: slightly_revised(items, rng))


def _large_revision(form: Document, rng: Random) -> Document:
    notice = form.wording.revision_notice
    return _revision(form, 3, lambda items: much_revised(items, notice, form.style, rng))


def _revision(form: Document, edition: int, revise: Callable[[Items], Items]) -> Document:
    pages = (p if p.is_instructions else replace(p, items=revise(p.items)) for p in form.pages)
    return replace(form, pages=tuple(pages), edition=edition)
