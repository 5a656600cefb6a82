"""An open template's family: its other editions, and what changed from it to one of them."""

import streamlit as st

from templateleak_core._runtime.messages import counted
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.templates.editions import find_changes
from templateleak_core.reports.pictures import differences, galleries
from templateleak_core.reports.pictures.pair import PairView
from templateleak_core.reports.sentences import template_text
from templateleak_core.ui.dashboard import display, links

_MAX_CARDS, _MAX_LISTED = 8, 200


def show_editions(result: Audit, cluster: int) -> None:
    named = result.templates
    editions = named.editions(cluster)
    if not len(others := editions[editions != cluster]):
        return
    names = named.names()
    display.section(
        f"{counted(len(others), 'other edition')} in its family",
        "An edition is the same form, changed. Click one to open it.",
    )
    cards = galleries.cluster_gallery(result, others[:_MAX_CARDS])
    links.follow(result.dataset, display.pictures(cards, "editions"))
    other = st.selectbox(
        "See what changed from this edition to",
        others[:_MAX_LISTED].tolist(),
        format_func=names.iloc.__getitem__,
        key=f"edition_{hash((result.dataset.fingerprint, result.settings, cluster))}",
        width=520,
    )
    changes = find_changes(named, cluster, other)
    display.paragraph(template_text.changes(changes))
    if changes.has_words:
        shown = differences.editions(
            result.dataset, changes, (names.iloc[cluster], names.iloc[other])
        )
    else:
        shown = PairView(result, changes.removed.page, changes.added.page).side_by_side()
    display.pictures(shown, "changes")
