"""Show a checked batch: its new templates, the pages to label, and the button that adds it."""

from dataclasses import replace
from functools import partial

import streamlit as st

from templateleak_core.leakage.indexing.building import add_batch
from templateleak_core.leakage.indexing.result import Check, Index
from templateleak_core.leakage.indexing.to_label import zip_of_pages
from templateleak_core.leakage.settings import Settings
from templateleak_core.reports.pictures.batches import new_template_cards, page_cards
from templateleak_core.reports.sentences import batch_text
from templateleak_core.ui.dashboard import display, session, state, view
from templateleak_core.ui.dashboard.batch_inputs import own_index
from templateleak_core.ui.dashboard.scores import (
    chosen_model,
    finish_intervals,
    score_models_quietly,
)
from templateleak_core.ui.dashboard.work import cancellable, catch_errors, show_error

_CARDS, _MOST_PICKED = 12, 500


def show_batch(check: Check) -> None:
    with st.container():
        show_error("adding_batch")
    display.warnings(*check.warnings, *check.dataset.warnings[:3])
    if not check.compared_pages:
        return
    display.answer_cards(batch_text.answers(check))
    with st.container():  # Always there, so that the tabs keep their place.
        # Another index may be of other data than the open data set's models were scored on.
        is_own = check.index.path == own_index() and session.current().auditor
        scores = score_models_quietly(_settings_of(check.index)) if is_own else None
        if scores and (result := scores.evaluation) and result.audit.roles:
            name = chosen_model(result).name
            (forecast,) = (f for f in check.expected_scores(result) if f.model == name)
            display.callout(batch_text.expectation(forecast))
    panels = {"New templates": _new, "Pages to label": _to_label, "Known pages": _known}
    view.tabs("part", {title: partial(show, check) for title, show in panels.items()})
    finish_intervals(scores)


def batch_actions(check: Check) -> None:
    """Offer the batch's table, and to add the batch to the index."""
    display.csv_button("Every page (CSV)", "batch.csv", check.pages)
    # A shared dashboard writes nowhere but in its own workspace.
    may_write = not state.access().restricted or check.index.path == own_index()
    usable = may_write and check.compared_pages
    pressed = st.button("Add it to the index", icon=":material/library_add:", disabled=not usable)
    if pressed:
        catch_errors("adding_batch", _add, check)()


def _add(check: Check) -> None:
    if extended := cancellable("adding_batch", object(), partial(add_batch, check)):
        st.session_state.batch_added = batch_text.added(check, extended)
        state.choose_later(batch="")
        st.rerun()


def _settings_of(index: Index) -> Settings:
    """Return the sidebar's settings, but the index's wherever they decide which pages are new."""
    shown = state.settings()
    reference = index.header.reference or shown.reference
    target = None if shown.target == reference else shown.target
    grouping = index.header.grouping
    return replace(shown, grouping=grouping, tau=index.tau, reference=reference, target=target)


def _new(check: Check) -> None:
    if not (templates := check.new_templates()["template_id"].tolist()):
        display.paragraph("Every page that could be compared has a known template.")
        return
    display.pictures(new_template_cards(check, _one_screen(templates, "new")), "new_templates")


def _to_label(check: Check) -> None:
    most = min(check.compared_pages, _MOST_PICKED)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        usual = min(max(len(check.new.names), 1), most)
        count = view.number(st.number_input, "Pages to label", "pick", 1, most, usual, width=170)
        picked = check.pick(count)
        content = partial(zip_of_pages, check.dataset, picked)
        display.download_button(
            "These pages (zip)", content, "to-label.zip", mime="application/zip"
        )
    display.paragraph(batch_text.PICK_HELP, "small")
    display.pictures(page_cards(check, _one_screen(picked.index.tolist(), "picked")), "picked")


def _known(check: Check) -> None:
    pages = check.pages().query("status == 'known'").sort_values("similarity", kind="stable")
    display.paragraph("The least sure come first." if len(pages) else "No page is known.", "small")
    display.pictures(page_cards(check, _one_screen(pages.index.tolist(), "known")), "known_pages")


def _one_screen(items: list[int], name: str) -> list[int]:
    return items[view.pages(f"{name}_at", len(items), _CARDS)]
