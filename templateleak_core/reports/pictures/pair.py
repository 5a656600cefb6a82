"""Two pages as HTML, side by side or blended: with their matches marked, or blind for review."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from html import escape

from templateleak_core._runtime.messages import counted
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.result import Audit
from templateleak_core.reports import palette
from templateleak_core.reports.pictures import drawing, galleries, outlines
from templateleak_core.reports.pictures.drawing import Pen
from templateleak_core.reports.pictures.galleries import name_line
from templateleak_core.similarity.matching.pairs import Pairs
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals.base import Highlights
from templateleak_core.similarity.signals.registry import signal_named

_MAX_TEXTS, _MAX_LETTERS = 30, 70
_UNCOMPARED = Pen(palette.GREY, "outlined")
_PAGE_A, _PAGE_B = Pen(palette.SERIES[0], "outlined"), Pen(palette.SERIES[1], "outlined")


@dataclass(frozen=True)
class _Side:
    page: int
    name: str
    split: str
    highlights: Highlights
    pen: Pen


class PairView:
    """Views of why two pages match. The first page's boxes are filled, the second's outlined."""

    def __init__(self, result: Audit, first: int, second: int) -> None:
        self._dataset = dataset = result.dataset
        self._comparison = result.signal.compare(dataset, result.settings.grouping, first, second)
        self._transform = result.signal.align(dataset, first, second)
        self._compares_places = result.signal.has_bins
        self.similarity = self._comparison.similarity

        def side(page: int, highlights: Highlights, style: str) -> _Side:
            name, split = galleries.unit_name(result, page), dataset.split_name(page)
            return _Side(page, name, split, highlights, drawing.split_pen(dataset, split, style))

        self._first = side(first, self._comparison.first, "filled")
        self._second = side(second, self._comparison.second, "outlined")
        self._sides = self._first, self._second

    def sentence(self) -> str:
        return f"Similarity {self.similarity:.2f}: {self._comparison.reason}."

    def side_by_side(self) -> str:
        return self._row(self._alone(side, drawing.LARGE) for side in self._sides)

    def blended(self) -> str:
        return self._row([self._blend(drawing.LARGE)], "single")

    def all_three(self) -> str:
        alone = [self._alone(side, drawing.MEDIUM) for side in self._sides]
        return self._row([*alone, self._blend(drawing.MEDIUM)])

    def card(self) -> str:
        """Return a small card of the two pages. A click sends `first,second` to the dashboard.

        Pages are blended if they have images and their boxes must lie in the same places.
        Otherwise they stand side by side, where their text can be read.
        """
        size, dataset = drawing.THUMBNAIL, self._dataset
        legend = drawing.legend((side.pen, side.split) for side in self._sides)
        names = "".join(name_line(side.name, "plain") for side in self._sides)
        blank = sum(not drawing.picture(dataset, side.page, size) for side in self._sides)
        note = galleries.detail(f"no image found for {counted(blank, 'page')}") if blank else ""
        if self._compares_places and not (blank and dataset.boxes.texts is not None):
            shown = self._overlay(size)
        else:
            pages = "".join(self._page(side, size)[0] for side in self._sides)
            shown = f'<div class="row pair">{pages}</div>'
        return galleries.card(
            shown,
            f"Similarity {self.similarity:.3f}",
            legend + names + note,
            f"{self._first.page},{self._second.page}",
        )

    def _row(self, figures: Iterable[str], css: str = "") -> str:
        sides = self._first.highlights, self._second.highlights
        legend = []
        if any(len(side.shared_words) for side in sides):
            legend.append((Pen(palette.SHARED_WORD), "word in the same place on both"))
        if any(side.shared.any() for side in sides):
            legend.append((self._first.pen, "shared, first page"))
            legend.append((self._second.pen, "shared, second page"))
        if any(side.differing.any() or len(side.differing_words) for side in sides):
            legend.append((Pen(palette.GREY, highlight=palette.DIFFERING), "on one page only"))
        if not all((s.shared | s.differing).all() or _has_marked_words(s) for s in sides):
            legend.append((_UNCOMPARED, "not compared"))
        row = f'{drawing.legend(legend)}<div class="row {css}">{"".join(figures)}</div>'
        return self.outlines() + row + self._phrase_lists()

    def outlines(self, max_rows: int = outlines.MAX_ROWS) -> str:
        """Return the two documents' outlines, or "" unless the signal compares outlines."""
        first, second = self._first.highlights.outline, self._second.highlights.outline
        if not (first or second):
            return ""
        names = [f"{side.split} · {side.name}" for side in self._sides]
        return outlines.side_by_side(first, second, names, max_rows, marked=True)

    def _phrase_lists(self) -> str:
        lists = {
            "On both pages": self._comparison.texts,
            "Only on the first": self._first.highlights.texts,
            "Only on the second": self._second.highlights.texts,
        }
        return "".join(phrase_list(title, texts) for title, texts in lists.items() if texts)

    def _boxes(self, side: _Side, css: str = "") -> list[str]:
        fractions, highlights = self._dataset.page_boxes(side.page), side.highlights
        shared, differing = highlights.shared, highlights.differing
        marked = replace(side.pen, highlight=palette.DIFFERING)
        uncompared = ~(shared | differing) & (not _has_marked_words(highlights))
        return [
            drawing.word_marks(highlights.shared_words, palette.SHARED_WORD, f"{css} shared-words"),
            drawing.word_marks(highlights.differing_words, palette.DIFFERING, css),
            drawing.boxes(fractions[uncompared], _UNCOMPARED, f"{css} quiet"),
            drawing.boxes(fractions[shared], side.pen, css),
            drawing.boxes(fractions[differing], marked, css),
        ]

    def _page(self, side: _Side, size: int) -> tuple[str, bool]:
        """Return one page with its marks, and whether it has an image. If not, its text is set."""
        dataset, page = self._dataset, side.page
        image = drawing.picture(dataset, page, size)
        layers = [image or drawing.box_text(dataset, page), *self._boxes(side)]
        return drawing.page_svg(dataset, page, dataset.page_name(page), layers), bool(image)

    def _alone(self, side: _Side, size: int) -> str:
        svg, has_image = self._page(side, size)
        facts = galleries.page_facts(self._dataset, side.page, has_image=has_image)
        return figure(self._dataset.page_name(side.page), facts, svg)

    def _overlay(self, size: int) -> str:
        over = drawing.picture(self._dataset, self._second.page, size, "over")
        layers = [
            drawing.picture(self._dataset, self._first.page, size, "under"),
            drawing.transformed(self._transform, [over]),
            *self._boxes(self._first, "under-boxes"),
            drawing.transformed(self._transform, self._boxes(self._second, "over-boxes")),
        ]
        return drawing.page_svg(self._dataset, self._first.page, "Both pages, blended", layers)

    def _blend(self, size: int) -> str:
        slider = (
            '<label class="blend">first<input type="range" aria-label="Blend" min="0" max="1" '
            'step="0.02" value="0.5">second</label>'
        )
        title = "One on top of the other" + ("" if self._transform is None else ", aligned")
        return figure(title, slider, self._overlay(size))


def pair_gallery(result: Audit, pairs: Pairs) -> str:
    """Return a card for each pair, with the page of the earlier split first."""
    splits = result.dataset.page_splits
    ordered = (
        sorted(pair, key=lambda page: splits[page])
        for pair in zip(pairs.first.tolist(), pairs.second.tolist(), strict=True)
    )
    return galleries.gallery(PairView(result, first, second).card() for first, second in ordered)


def blind_pair(dataset: Dataset, grouping: Grouping, pages: tuple[int, int], seed: int) -> str:
    """Return two pages for a reviewer, with nothing that gives away their score, names or splits.

    A hash of `seed` decides which page is on the left. assets/review.css blends the two.
    """
    left, right = pages[::-1] if (seed * 2654435761 >> 15) & 1 else pages
    signal = signal_named(grouping.signal)
    if signal.unit == "document":
        found = signal.compare(dataset, grouping, left, right)
        names = "Document A", "Document B"
        return outlines.side_by_side(found.first.outline, found.second.outline, names, marked=False)
    move = drawing.matrix(signal.align(dataset, left, right))

    def pane(page: int, pen: Pen, name: str, style: str = "") -> str:
        layers = drawing.picture_or_text(dataset, page, drawing.LARGE)
        layers += drawing.boxes(dataset.page_boxes(page), pen)
        group = f'<g style="{style}">{layers}</g>'
        return f'<div class="pane">{drawing.page_svg(dataset, page, name, [group])}</div>'

    panes = pane(left, _PAGE_A, "Page A") + pane(right, _PAGE_B, "Page B", f"--move:{move}")
    ratio = drawing.aspect_ratio(*dataset.page_sizes[left])
    return f'<div class="panes" style="--first:{ratio}">{panes}</div>'


def _has_marked_words(highlights: Highlights) -> bool:
    """Whether words are marked on the page. Outlines of uncompared boxes would then hide them."""
    return bool(len(highlights.shared_words) or len(highlights.differing_words))


def figure(name: str, details: str, picture: str) -> str:
    return f"<figure><figcaption>{name_line(name)}{details}</figcaption>{picture}</figure>"


def phrase_list(title: str, texts: Sequence[str]) -> str:
    shown = (text[:_MAX_LETTERS] + "…" * (len(text) > _MAX_LETTERS) for text in texts[:_MAX_TEXTS])
    phrases = "".join(f"<span>{escape(text)}</span>" for text in shown)
    more = f"and {len(texts) - _MAX_TEXTS:,} more" if len(texts) > _MAX_TEXTS else ""
    return f'<p class="wording"><b>{title}</b>{phrases}{more}</p>'
