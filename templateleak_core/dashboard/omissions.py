"""What an audit did not look at: pages that it could not compare, and pictures it left out."""

from functools import partial

import streamlit as st

from templateleak_core.auditing.result import Audit
from templateleak_core.dashboard import display, state, text
from templateleak_core.phrases import counted
from templateleak_core.views import tables

_LISTED = 2000


def show_omissions(result: Audit) -> None:
    with st.container(key="omissions"):
        if result.not_compared:
            text.callout(result.not_compared.warning(), "warning")
        if len(pages := tables.not_compared_table(result)):
            with st.expander(f"The {counted(len(pages), 'page')} not compared", type="compact"):
                display.table(pages.head(_LISTED))
                display.csv_button("All of them", "not-compared.csv", result.not_compared.table)
        for sentence in result.left_out:
            text.callout(sentence, "warning")
        if any("--read-all" in sentence for sentence in result.left_out):
            st.button(
                "Read every picture",
                on_click=partial(state.choose, read_all=True),
                help="It can take hours. You can cancel it, and go on later.",
            )
