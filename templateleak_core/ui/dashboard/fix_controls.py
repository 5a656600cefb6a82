"""The Fix screen's controls: how to split, and the export with its audit before and after."""

from functools import partial
from pathlib import Path

import streamlit as st

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.formats.registry import CONVERSIONS, FORMATS
from templateleak_core.datasets.split_names import STANDARD_SPLITS
from templateleak_core.leakage.resplitting.resplit import write_resplit
from templateleak_core.leakage.resplitting.result import Resplit
from templateleak_core.leakage.resplitting.strategies import present_shares
from templateleak_core.leakage.settings import MAX_FOLDS, STRATEGIES, Splitting
from templateleak_core.reports import commands
from templateleak_core.reports.sentences import fix_text
from templateleak_core.similarity.signals.registry import usable_signals
from templateleak_core.ui.dashboard import display, state
from templateleak_core.ui.dashboard.chooser import typed_path
from templateleak_core.ui.dashboard.state import Request
from templateleak_core.ui.dashboard.work import cancellable

_ONE_SPLIT, _FOLDS, _FOUR_SPLITS = "One split", "Grouped folds", "Four 80/20 splits"


def choose_splitting(dataset: Dataset, signal: str) -> Splitting:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        strategy = display.switch("Strategy", STRATEGIES, key="strategy", bind="query-params")
        others = [other.name for other in usable_signals(dataset) if other.name != signal]
        chosen = st.session_state.get("also", ())
        st.session_state.also = [name for name in chosen if name in others]
        also = st.multiselect(
            "Also group by", others, placeholder="No other signal", key="also", width=200
        )
        families = st.toggle(
            "Whole families",
            key="families",
            bind="query-params",
            help="Keep the editions of a form together, so that test has no edition of a form "
            "that training has.",
        )
        if strategy != STRATEGIES[0]:
            return Splitting(strategy, also=tuple(also), families=families)
        kind = st.selectbox(
            "Kind of split",
            (_ONE_SPLIT, _FOLDS, _FOUR_SPLITS),
            key="make",
            bind="query-params",
            width=180,
            help="Four 80/20 splits share one test set, and divide the rest into train and valid.",
        )
        if kind == _FOLDS:
            folds = st.number_input(
                "Folds", 2, MAX_FOLDS, 5, key="folds", bind="query-params", width=130
            )
            return Splitting.of(strategy, None, folds, False, None, also, families)
        by = None
        if len(dataset.fields.columns):
            by = st.selectbox(
                "Split by field",
                dataset.fields.columns,
                index=None,
                placeholder="None",
                width=180,
                help="The groups with the newest values go to test. With no field, it is random.",
            )
        with st.popover("Shares and seed"):
            fractions = present_shares(dataset)
            present = {split: round(100 * fractions.get(split, 0), 1) for split in STANDARD_SPLITS}
            shares = {
                split: st.number_input(f"{split}, in %", 0.0, 100.0, float(share), 5.0, "%.1f")
                for split, share in present.items()
            }
            st.caption("The shares are scaled to add up to 100.")
            st.number_input("Seed", 0, state.MAX_SEED, **state.mirror("seed"))
    if not any(shares.values()):
        raise InputError("At least two splits need a share.")
    return Splitting.of(
        strategy,
        None if shares == present else shares,
        None,
        kind == _FOUR_SPLITS,
        by,
        also,
        families,
    )


def show_warnings(plan: Resplit) -> None:
    display.warnings(*plan.before.omissions, *plan.warnings)
    if note := fix_text.pending_check(plan):
        display.callout(note)


def show_export(plan: Resplit) -> None:
    dataset = plan.before.dataset
    if state.access().restricted:
        display.callout("This dashboard is shared, so it writes no folder. Use splits.csv, or run:")
        st.code(commands.split_command(plan, "DIR", None), None, wrap_lines=True)
        return
    formats = dict.fromkeys([dataset.format, *(CONVERSIONS if dataset.has_boxes else ())])
    stem = commands.data_set_name(dataset).partition(".")[0]
    suggested = Path.home() / f"{stem}-{plan.splitting.strategy}"
    with display.form_row("export"):
        st.text_input("Folder", key="out", placeholder=str(suggested))
        format = st.selectbox("Format", formats, format_func=lambda f: FORMATS[f].title, width=190)
        overwrite = st.checkbox("Replace an earlier export")
        pressed = st.form_submit_button("Write the data set", type="primary")
    out = typed_path("out") or str(suggested)
    inputs = (dataset.fingerprint, plan.before.settings, plan.splitting)
    if pressed:
        work = partial(write_resplit, plan, out, format, overwrite)
        # New inputs each time, so that the button starts a cancelled export again.
        written = cancellable("export", object(), work)
        st.session_state.exported = inputs, written
        if written:  # The outcome may lie below the window's edge.
            st.toast("The export is written. Its audit is below the button.")
    exported_for, written = st.session_state.get("exported", (None, None))
    if written and exported_for == inputs:
        _show_outcome(written, plan)
    with st.expander("The same from the command line", type="compact"):
        other = None if format == dataset.format else format
        st.code(commands.split_command(plan, out, other), None, wrap_lines=True)


def _show_outcome(written: Resplit, plan: Resplit) -> None:
    display.section(fix_text.outcome(written), f"It is in {written.out}.")
    display.answer_cards(fix_text.before_and_after(written))
    display.table(fix_text.overlap_table(written))
    display.warnings(*(warning for warning in written.warnings if warning not in plan.warnings))
    assert written.after is not None
    after = written.after
    origin = after.dataset.origin
    request = Request(origin.path, pattern=origin.document_pattern or "", read_all=origin.read_all)

    def open_export() -> None:
        state.open_data(request, after.settings)
        state.choose(just_chosen=True)

    st.button("Open the export", on_click=open_export, icon=":material/folder_open:")
