"""The Fix screen's controls: how to split, and what is wrong with the plan."""

import streamlit as st

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.split_names import STANDARD_SPLITS
from templateleak_core.leakage.resplitting.result import Resplit
from templateleak_core.leakage.resplitting.strategies import present_shares
from templateleak_core.leakage.settings import MAX_FOLDS, STRATEGIES, Splitting
from templateleak_core.reports.sentences import fix_text
from templateleak_core.similarity.signals.registry import usable_signals
from templateleak_core.ui.dashboard import display, state, view
from templateleak_core.ui.dashboard.work import cancellable

_ONE_SPLIT, _FOLDS, _FOUR_SPLITS = "One split", "Grouped folds", "Four 80/20 splits"


def choose_splitting(dataset: Dataset, signal: str) -> Splitting:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        strategy = view.switch("Strategy", "strategy", STRATEGIES)
        also = []
        if others := [other.name for other in usable_signals(dataset) if other.name != signal]:
            picked = view.kept("also", [], others)
            also = st.multiselect(
                "Also group by", others, placeholder="No other signal", width=200, **picked
            )
        families = st.toggle(
            "Whole families",
            help="Keep the editions of a form together, so that test has no edition of a form "
            "that training has.",
            **view.kept("families", False),
        )
        if strategy != STRATEGIES[0]:
            return Splitting(strategy, also=tuple(also), families=families)
        kind = view.menu(
            "Kind of split",
            "make",
            (_ONE_SPLIT, _FOLDS, _FOUR_SPLITS),
            width=180,
            help="Four 80/20 splits share one test set, and divide the rest into train and valid.",
        )
        if kind == _FOLDS:
            folds = view.number(st.number_input, "Folds", "folds", 2, MAX_FOLDS, 5, width=130)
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
                **view.kept("by", None, dataset.fields.columns),
            )
        with st.popover("Shares and seed"):
            fractions = present_shares(dataset)
            present = {split: round(100 * fractions.get(split, 0), 1) for split in STANDARD_SPLITS}
            shares = {
                split: view.number(
                    st.number_input,
                    f"{split}, in %",
                    split,
                    0.0,
                    100.0,
                    float(share),
                    step=5.0,
                    format="%.1f",
                )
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
    by_family = cancellable("families", plan.before.settings, plan.family_overlap)
    editions = fix_text.editions_left(plan, by_family, "turn on “Whole families”")
    for note in filter(None, [fix_text.pending_check(plan), editions]):
        display.callout(note)
