"""Sentences about an index, and about a batch that was checked against one."""

from templateleak_core._runtime.messages import counted
from templateleak_core.leakage.indexing.forecast import Forecast
from templateleak_core.leakage.indexing.result import Check, Index, batch_name
from templateleak_core.reports.sentences.audit_text import Answer, percent
from templateleak_core.reports.sentences.score_text import points
from templateleak_core.scoring.registry import TASKS

PICK_HELP = (
    "Each new template gets its most typical page, the largest template first. Further pages come "
    "from templates with many pages in this batch and few examples."
)


def contents(index: Index) -> str:
    header, added = index.header, len(index.header.batches) - 1
    sentence = (
        f"The {'private ' if header.is_private else ''}index holds "
        f"{counted(len(header.names), 'template')} on {counted(len(header.page_templates), 'page')}"
    )
    return f"{sentence}, with {counted(added, 'batch')} added." if added else f"{sentence}."


def settings(check: Check) -> str:
    """Name the batch, and the index's settings, which a check uses in place of any others."""
    signal = check.index.header.grouping.signal
    name, tau = batch_name(check.dataset), check.index.tau
    return f"The batch {name} was checked by the index's own signal, {signal}, at τ = {tau:g}."


def headline(check: Check) -> str:
    if check.new_share is None:
        return "No page of this batch could be compared."
    missed = f" {check.not_compared.subject} could not be compared." if check.not_compared else ""
    pages = counted(check.compared_pages, "page")
    if not check.new_pages:
        return f"No new template was found on {pages}.{missed}"
    return (
        f"{check.new_pages:,} of {pages} ({percent(check.new_share)}) "
        f"{'is' if check.new_pages == 1 else 'are'} new, of "
        f"{counted(len(check.new.names), 'new template')}.{missed}"
    )


def answers(check: Check) -> list[Answer]:
    """Return cards for the known pages, the new editions and the strangers."""
    sizes = list(zip(check.new.clusters.sizes.tolist(), check.new.edition_of, strict=True))
    known = check.templates[(check.templates >= 0) & ~check.is_new].tolist()
    editions, strangers = ([n for n, of in sizes if (of >= 0) == side] for side in (True, False))
    return [
        Answer(
            topic,
            question,
            counted(pages, "page"),
            f"Of {counted(templates, 'template')}." if pages else "",
        )
        for topic, question, pages, templates in (
            ("Known", "In the index already", len(known), len(set(known))),
            ("New editions", "A known form, changed", sum(editions), len(editions)),
            ("Strangers", "Like nothing known", sum(strangers), len(strangers)),
        )
    ]


def added(check: Check, extended: Index) -> str:
    pages = len(extended.page_templates) - len(check.index.page_templates)
    templates = counted(len(check.new.names), "new template")
    sentence = f"{counted(pages, 'page')} and {templates} were added to the index."
    held = check.compared_pages - pages
    return f"{sentence} It had {counted(held, 'page')} of the batch already." if held else sentence


def empty_pages(check: Check) -> str:
    count = int(((check.templates < 0) & ~check.not_compared.pages).sum())
    return f"{counted(count, 'page')} had nothing to compare, as a blank one has." if count else ""


def expectation(forecast: Forecast) -> str:
    if forecast.score is None:
        return f"{forecast.model} was not scored on pages like these, so nothing can be expected."
    metric = next((task.metric for task in TASKS if task.key == forecast.metric), forecast.metric)
    return (
        f"Expect {forecast.model} to score {points(forecast.score)} {metric} on this batch "
        f"(95% interval {points(forecast.low)} to {points(forecast.high)})."
    )
