"""The Batches screen: which pages of a new batch are known, which are new, and which to label."""

import streamlit as st

from templateleak_core._runtime.messages import InputError
from templateleak_core.reports.charts.batch_charts import new_share_over_time
from templateleak_core.reports.sentences import batch_text
from templateleak_core.ui.dashboard import batch_inputs, display, session, shell
from templateleak_core.ui.dashboard.batch_view import batch_actions, show_batch

shell.enter(__file__)
index = check = problem = None
try:
    with st.container():
        index = batch_inputs.open_index()
        check = batch_inputs.checked_batch(index) if index else None
except InputError as error:
    problem = str(error)

if check:
    display.lead(
        batch_text.headline(check), f"{batch_text.settings(check)} {batch_text.empty_pages(check)}"
    )
elif index:
    display.lead("Check a new batch against the known templates.", batch_text.contents(index))
else:
    display.lead(
        "Index this data set, to check new batches against its templates.",
        "An index is one file that recognises the templates without the data set. You can then see "
        "which pages of a batch are new, and which to label first.",
    )
with st.container():
    if problem := problem or session.current().error:
        display.callout(problem, "error")
    if added := st.session_state.pop("batch_added", None):
        display.callout(added)
with st.container(horizontal=True, vertical_alignment="center"):
    if check:
        with st.popover("Check another batch"), st.container(width=620):
            batch_inputs.choose_batch()
        batch_actions(check)
    elif not st.session_state["index"]:
        batch_inputs.offer_to_index()
        if session.current().auditor is None:
            session.link_to_load("Choose a data set")
    if index:
        display.download_button("The index", index.path.read_bytes, "templates.index")
    batch_inputs.choose_index()
if index is None:
    st.stop()

with st.container():
    if check:
        show_batch(check)
    else:
        with st.container(border=True):
            batch_inputs.choose_batch()
if len(index.header.batches) > 1:
    display.section("The share of new pages over time", "A rise means that the data is drifting.")
    display.chart(new_share_over_time(index, check), "drift", "The share of new pages by batch")
