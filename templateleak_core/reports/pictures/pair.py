"""Two pages for a reviewer, with nothing that gives away their score, names or splits."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from html import escape

from templateleak_core._runtime.phrases import counted
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.result import Audit
from templateleak_core.reports import palette
from templateleak_core.reports.pictures import drawing, outlines
from templateleak_core.reports.pictures.drawing import Pen
from templateleak_core.reports.pictures.galleries import (
    card,
    detail,
    gallery,
    keys,
    name_line,
    page_facts,
    unit_name,
)
from templateleak_core.similarity.matching.pairs import Pairs
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals.base import Evidence
from templateleak_core.similarity.signals.registry import signal_named

# MERGED: Two pages as HTML, side by side or blended, with their shared words and boxes marked.

_PHRASES, _LETTERS = 30, 70
_UNCOMPARED = Pen(palette.GREY, "outlined")


@dataclass(frozen=True)
class _Side:
    page: int
    evidence: Evidence
    pen: Pen


class PairView:
    """The first page's boxes are filled and the second's outlined, each in its split's colour."""

    def __init__(self, result: Audit, first: int, second: int) -> None:
        self._dataset = dataset = result.dataset
        comparison = result.signal.compare(dataset, result.settings.grouping, first, second)
        self._comparison = comparison
        self._names = [unit_name(result, page) for page in (first, second)]
        self._transform = result.signal.align(dataset, first, second)
        self.similarity = comparison.similarity
        self._first, self._second = (
            _Side(
                page,
                evidence,
                Pen(palette.split_colour(dataset.split_name(page), dataset.splits), style),
            )
            for page, evidence, style in (
                (first, comparison.first, "filled"),
                (second, comparison.second, "outlined"),
            )
        )

    def sentence(self) -> str:
        return f"Similarity {self.similarity:.2f}: {self._comparison.reason}."

    def side_by_side(self) -> str:
        return self._row(self._alone(side, drawing.LARGE) for side in (self._first, self._second))

    def blended(self) -> str:
        return self._row([self._blend(drawing.LARGE)], "single")

    def all_three(self) -> str:
        alone = [self._alone(side, drawing.MEDIUM) for side in (self._first, self._second)]
        return self._row([*alone, self._blend(drawing.MEDIUM)])

    def card(self) -> str:
        """A small blend whose choice is `first,second`."""
        dataset, sides = self._dataset, (self._first, self._second)
        legend = keys(drawing.key(side.pen, dataset.split_name(side.page)) for side in sides)
        names = "".join(name_line(name, "plain") for name in self._names)
        blank = [
            side for side in sides if not drawing.picture(dataset, side.page, drawing.THUMBNAIL)
        ]
        note = detail(f"no image found for {counted(len(blank), 'page')}") if blank else ""
        return card(
            self._overlay(drawing.THUMBNAIL),
            f"Similarity {self.similarity:.3f}",
            legend + names + note,
            f"{self._first.page},{self._second.page}",
        )

    def _row(self, figures: Iterable[str], look: str = "") -> str:
        sides = self._first.evidence, self._second.evidence
        legend = [
            drawing.key(self._first.pen, "shared, first page"),
            drawing.key(self._second.pen, "shared, second page"),
        ] * any(side.shared.any() for side in sides)
        if any(len(side.shared_words) for side in sides):
            legend.insert(
                0, drawing.key(Pen(palette.SHARED_WORD), "word in the same place on both")
            )
        if any(side.differing.any() or len(side.differing_words) for side in sides):
            legend.append(
                drawing.key(Pen(palette.GREY, highlight=palette.DIFFERING), "on one page only")
            )
        if not all((side.shared | side.differing).all() or _by_words(side) for side in sides):
            legend.append(drawing.key(_UNCOMPARED, "not compared"))
        row = f'{keys(legend)}<div class="row {look}">{"".join(figures)}</div>'
        return self.outlines() + row + self._wording()

    def outlines(self, most: int = outlines.MOST_ROWS) -> str:
        """Nothing, unless the signal compares them."""
        first, second = self._first.evidence.outline, self._second.evidence.outline
        if not (first or second):
            return ""
        splits = (self._dataset.split_name(side.page) for side in (self._first, self._second))
        names = [f"{split} · {name}" for split, name in zip(splits, self._names, strict=True)]
        return outlines.side_by_side(first, second, names, most, marked=True)

    def _wording(self) -> str:
        lists = {
            "On both pages": self._comparison.texts,
            "Only on the first": self._first.evidence.texts,
            "Only on the second": self._second.evidence.texts,
        }
        return "".join(
            f'<p class="wording"><b>{title}</b><span>'
            + "</span><span>".join(
                escape(text[:_LETTERS] + "…" * (len(text) > _LETTERS)) for text in texts[:_PHRASES]
            )
            + "</span>"
            + (f"and {len(texts) - _PHRASES:,} more" if len(texts) > _PHRASES else "")
            + "</p>"
            for title, texts in lists.items()
            if texts
        )

    def _boxes(self, side: _Side, look: str = "") -> list[str]:
        fractions = self._dataset.page_boxes(side.page)
        shared, differing = side.evidence.shared, side.evidence.differing
        marked = replace(side.pen, highlight=palette.DIFFERING)
        uncompared = ~(shared | differing) & (not _by_words(side.evidence))
        return [
            drawing.marker(side.evidence.shared_words, palette.SHARED_WORD, f"{look} shared-words"),
            drawing.marker(side.evidence.differing_words, palette.DIFFERING, look),
            drawing.boxes(fractions[uncompared], _UNCOMPARED, f"{look} quiet"),
            drawing.boxes(fractions[shared], side.pen, look),
            drawing.boxes(fractions[differing], marked, look),
        ]

    def _alone(self, side: _Side, size: int) -> str:
        dataset, name = self._dataset, self._dataset.page_name(side.page)
        layers = [drawing.picture(dataset, side.page, size), *self._boxes(side)]
        facts = page_facts(dataset, side.page, pictured=bool(layers[0]))
        layers[0] = layers[0] or drawing.wording(dataset, side.page)
        return _figure(name, facts, drawing.sheet(dataset, side.page, name, layers))

    def _overlay(self, size: int) -> str:
        layers = [
            drawing.picture(self._dataset, self._first.page, size, "under"),
            drawing.moved(
                self._transform, [drawing.picture(self._dataset, self._second.page, size, "over")]
            ),
            *self._boxes(self._first, "under-boxes"),
            drawing.moved(self._transform, self._boxes(self._second, "over-boxes")),
        ]
        return drawing.sheet(self._dataset, self._first.page, "Both pages, blended", layers)

    def _blend(self, size: int) -> str:
        slider = (
            '<label class="blend">first<input type="range" aria-label="Blend" min="0" max="1" '
            'step="0.02" value="0.5">second</label>'
        )
        title = "One on top of the other" + ("" if self._transform is None else ", aligned")
        return _figure(title, slider, self._overlay(size))


def pair_gallery(result: Audit, pairs: Pairs) -> str:
    """A card for each pair, with the page of the earlier split first."""
    splits = result.dataset.page_splits
    ordered = (
        sorted(pair, key=lambda page: splits[page])
        for pair in zip(pairs.first.tolist(), pairs.second.tolist(), strict=True)
    )
    return gallery(PairView(result, first, second).card() for first, second in ordered)


def _by_words(evidence: Evidence) -> bool:
    """Whether words are marked on the page. Outlines of uncompared boxes would then hide them."""
    return bool(len(evidence.shared_words) or len(evidence.differing_words))


def _figure(name: str, details: str, picture: str) -> str:
    return f"<figure><figcaption>{name_line(name)}{details}</figcaption>{picture}</figure>"


_PENS = Pen(palette.SERIES[0], "outlined"), Pen(palette.SERIES[1], "outlined")


def blind_pair(dataset: Dataset, grouping: Grouping, pages: tuple[int, int], turn: int) -> str:
    """`turn` settles which page is on the left. assets/review.css blends the two."""
    left, right = pages[::-1] if (turn * 2654435761 >> 15) & 1 else pages
    signal = signal_named(grouping.signal)
    if signal.unit == "document":
        found = signal.compare(dataset, grouping, left, right)
        names = "Document A", "Document B"
        return outlines.side_by_side(found.first.outline, found.second.outline, names, marked=False)
    move = drawing.matrix(signal.align(dataset, left, right))

    def pane(page: int, pen: Pen, name: str, style: str = "") -> str:
        layers = drawing.picture(dataset, page, drawing.LARGE) or drawing.wording(dataset, page)
        layers += drawing.boxes(dataset.page_boxes(page), pen)
        group = f'<g style="{style}">{layers}</g>'
        return f'<div class="pane">{drawing.sheet(dataset, page, name, [group])}</div>'

    panes = pane(left, _PENS[0], "Page A") + pane(right, _PENS[1], "Page B", f"--move:{move}")
    return f'<div class="panes" style="--first:{drawing.shape(dataset, left)}">{panes}</div>'
