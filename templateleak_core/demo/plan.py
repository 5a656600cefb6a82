"""Which documents the demo holds, and so which leak is planted in it.

At B = 32 a revision keeps a similarity of at least 0.8 with its original, and a near miss falls
between 0.5 and 0.8. A page's `template` is the truth that an audit should recover.
"""

from dataclasses import dataclass, replace
from random import Random

from templateleak_core.demo.kinds import KINDS, Kind
from templateleak_core.demo.layout import Sheet, narrowed, new_sheet

SEED = 7
_ORIGINALS_PER_KIND = 9
_POPULAR_COPIES = (6, 4, 3, 2)
"""Further training copies of the first few originals, so that some clusters are large."""


@dataclass(frozen=True)
class Page:
    sheet: Sheet
    template: str | None
    """None for a page of instructions, which has no fields."""


@dataclass(frozen=True)
class Document:
    kind: Kind
    code: str
    """The form's printed code, which its copies and revisions share."""
    pages: tuple[Page, ...]
    revision: int = 1
    split: str = ""
    number: int = 0

    @property
    def name(self) -> str:
        return f"{self.kind.slug}-{self.number:04d}.pdf"


def plan_documents() -> list[Document]:
    rng = Random(SEED)
    serials = iter(range(101, 1000))

    def originals(count: int) -> list[Document]:
        return [_original(KINDS[i % len(KINDS)], next(serials), rng) for i in range(count)]

    train = originals(_ORIGINALS_PER_KIND * len(KINDS))
    popular, ordinary = train[: len(_POPULAR_COPIES)], train[len(_POPULAR_COPIES) :]
    for original, copies in zip(popular, _POPULAR_COPIES, strict=True):
        train += [_revision(original, rng) if i % 2 else original for i in range(copies)]
    valid_only, test_only = originals(12), originals(9)
    splits = {
        "train": train,
        "valid": [*valid_only, popular[0], *ordinary[40:43], _revision(ordinary[43], rng)],
        "test": [
            # The planted leak: copies and revisions of training forms.
            *popular,
            *(_revision(original, rng) for original in (popular[0], *popular[:3])),
            *ordinary[:12],
            *(_revision(original, rng) for original in ordinary[12:23]),
            # Novel: near misses, forms seen only in validation, and forms seen nowhere else.
            *(_near_miss(original, rng) for original in ordinary[23:30]),
            *valid_only[:2],
            *test_only,
            test_only[0],
        ],
    }
    placed = [replace(document, split=split) for split in splits for document in splits[split]]
    numbers = rng.sample(range(1, 10_000), len(placed))
    return [replace(doc, number=number) for doc, number in zip(placed, numbers, strict=True)]


def _original(kind: Kind, serial: int, rng: Random) -> Document:
    code = f"{kind.slug[:2].upper()}-{serial}"
    margin, style = rng.randint(34, 72), rng.randrange(3)
    pages = [
        Page(new_sheet(kind, rng, margin, style, first=number == 1), f"{code}/{number}")
        for number in range(1, rng.choice([1, 2, 2, 3]) + 1)
    ]
    if rng.random() < 0.45:
        pages.append(Page(Sheet(margin, style), None))
    return Document(kind, code, tuple(pages))


def _revision(original: Document, rng: Random) -> Document:
    pages = (
        replace(page, sheet=narrowed(page.sheet, rng.randint(1, len(page.sheet.fields) // 10), rng))
        if page.template
        else page
        for page in original.pages
    )
    return replace(original, pages=tuple(pages), revision=rng.randint(2, 5))


def _near_miss(original: Document, rng: Random) -> Document:
    def changed(page: Page) -> Page:
        fields = len(page.sheet.fields)
        count = rng.randint(fields // 8 + 1, fields * 3 // 10)
        return Page(narrowed(page.sheet, count, rng), f"{page.template}-near")

    pages = (changed(page) if page.template else page for page in original.pages)
    return replace(original, pages=tuple(pages), code=f"{original.code}B")
