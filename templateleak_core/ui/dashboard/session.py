"""Load the data set that a browser tab asks for, and audit it under that tab's settings."""

import contextlib
import os
from dataclasses import dataclass
from functools import partial

import streamlit as st

from templateleak_core._runtime.cache import MemoryCache
from templateleak_core._runtime.messages import InputError, Progress
from templateleak_core.datasets.demo.folder import ensure_demo, is_demo
from templateleak_core.datasets.hub import repository_name
from templateleak_core.datasets.loading.load import Plan, plan
from templateleak_core.datasets.pictures import failures
from templateleak_core.datasets.split_names import STANDARD_SPLITS
from templateleak_core.leakage.auditor import Auditor, high_cost
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.roles import choose_roles
from templateleak_core.leakage.settings import Settings
from templateleak_core.scoring.evaluator import Evaluator
from templateleak_core.similarity.settings import DEFAULT_SIGNAL
from templateleak_core.ui.dashboard import display, state
from templateleak_core.ui.dashboard.recent import Recent, save_recent
from templateleak_core.ui.dashboard.state import DEMO, Request
from templateleak_core.ui.dashboard.work import cancellable, is_cancelled

_RESUMES = "Pages that have been read are kept, so it goes on from where it stopped."
_EVALUATORS: MemoryCache[Evaluator] = MemoryCache(3)
"""Tabs that show the same files share one copy of them."""


@dataclass(frozen=True)
class Opened:
    """The outcome of loading: the data set's evaluator or an error, or neither if cancelled."""

    request: Request
    evaluator: Evaluator | None = None
    error: str | None = None

    @property
    def auditor(self) -> Auditor | None:
        return self.evaluator.auditor if self.evaluator else None

    @property
    def has_standard_splits(self) -> bool:
        """Whether there are two splits to compare, and none whose name the user has to map."""
        if self.auditor is None or not set(self.auditor.dataset.splits) <= set(STANDARD_SPLITS):
            return False
        return bool(choose_roles(self.auditor.dataset, None, None)[0])

    @property
    def is_demo(self) -> bool:
        return self.auditor is not None and is_demo(self.auditor.dataset.root)


def take_chosen() -> None:
    """Switch to the data set that was just chosen, if it is one. A mistyped path closes nothing."""
    session = st.session_state
    request = session.get("chosen")
    if request is None or is_cancelled("choosing", session.chosen_at):
        st.empty()  # Stands in for the progress bar, so that later elements keep their places.
        return
    try:
        # Its options are not checked here, since they can be changed only once it is open.
        bare = Request(request.data)
        if planned := cancellable("choosing", session.chosen_at, partial(plan_request, bare)):
            state.open_data(request)
            session.update(just_chosen=True, planned={bare: planned})
    except InputError as error:
        session.error_choosing = str(error)
    del session.chosen


def open_requested() -> Opened:
    """Load the requested data set, unless this tab already has."""
    request = state.request()
    opened: Opened | None = st.session_state.get("opened")
    if opened and opened.request == request and opened.auditor:
        if not os.path.isdir(root := opened.auditor.dataset.root) and not opened.is_demo:
            moved = f"{root}: has been moved or deleted. Load it from its new place."
            st.session_state.opened = opened = Opened(request, error=moved)
        st.empty()  # Stands in for the progress bar, so that later elements keep their places.
        return opened
    try:
        opened = Opened(request, cancellable("load", request, partial(_open, request)))
    except InputError as error:
        opened = Opened(request, error=str(error))
    st.session_state.opened = opened
    return opened


def current() -> Opened:
    opened: Opened = st.session_state.opened
    return opened


def audited() -> tuple[Auditor, Audit]:
    """Return the audit under the current settings. If there is none, say why and end the screen."""
    opened, settings = current(), state.settings()
    if opened.auditor is None:
        if opened.error:
            display.callout(opened.error, "error")
        link_to_load("Choose a data set")
        st.stop()
    try:
        _confirm_cost(opened.auditor, settings)
        reads_pages = state.signal_in_use().prepare is not None
        work = partial(opened.auditor.audit, settings)
        result = cancellable("audit", settings, work, _RESUMES * reads_pages)
    except InputError as error:
        display.callout(str(error), "error")
        defaults = partial(state.choose, reference="", target="", linkage="single")
        st.button("Use the default splits and linkage", on_click=defaults)
        st.stop()
    if result is None:
        st.stop()
    return opened.auditor, result


def named() -> Audit:
    """Return the audit, with its templates named. If that is cancelled, end the screen."""
    _, result = audited()
    if cancellable("names", result.settings, result.templates.prepare) is None:
        st.stop()
    return result


def link_to_load(label: str) -> None:
    st.page_link("pages/load.py", label=label, icon=":material/folder_open:")


def _confirm_cost(auditor: Auditor, settings: Settings) -> None:
    """Stop the screen and ask first, if the audit would be slow and has quicker settings.

    The default signal never asks.
    """
    slot = st.empty()  # Always there, so that it is cleared while the audit runs.
    if settings.grouping.signal == DEFAULT_SIGNAL:
        return
    # The lowest τ that the user has agreed to wait for. Any higher one is then quick.
    agreed = st.session_state.setdefault("agreed_costs", {})
    key = auditor.dataset.fingerprint, settings.grouping
    cost = None if settings.tau >= agreed.get(key, 2) else high_cost(auditor, settings)
    if cost is None or (cheaper := cost.cheaper) is None:
        return
    signal, bins = cheaper.grouping.signal, cheaper.grouping.bins
    choices = {"signal": signal, "signal_in_use": signal, "bins": bins, "tau": cheaper.tau}
    if cheaper.grouping.method == "exact":
        choices["method"] = "Exact"
    with (box := slot.container()):
        display.lead(cost.sentence, "It can be cancelled, and its result is kept for next time.")
    with box.container(horizontal=True):
        st.button(f"Use {cost.change}", type="primary", on_click=partial(state.choose, **choices))
        st.button("Run it anyway", on_click=lambda: agreed.update({key: settings.tau}))
    st.stop()


def plan_request(request: Request, progress: Progress) -> Plan:
    """Find a data set's files, and raise `InputError` unless every one of them may be read."""
    access, demo = state.access(), request.data == DEMO
    progress("Looking for the data set", 0.0)
    remote = not access.restricted and repository_name(request.data)
    path = (
        ensure_demo(progress) if demo else request.data if remote else access.locate(request.data)
    )
    table, images = (typed and access.locate(typed) for typed in (request.splits, request.images))
    reading = table, request.pattern, request.split_names, images
    planned = plan(path, *reading, progress, read_all=request.read_all)
    if not demo:
        source = planned.source
        for file in (*([] if source.archives else [source.root]), *planned.paths):
            # A splits file may lie inside an archive, which is unpacked in the workspace.
            if not (source.archives and file.is_relative_to(source.root)):
                access.require(file, file.name)
    return planned


def _open(request: Request, progress: Progress) -> Evaluator:
    """Load the data set, and add it to the recent ones."""
    planned = st.session_state.pop("planned", {}).get(request) or plan_request(request, progress)

    def evaluator_of_files() -> Evaluator:
        return Evaluator(Auditor(planned.load(True, progress)))

    was_open = planned.fingerprint in _EVALUATORS
    evaluator = _EVALUATORS.get(planned.fingerprint, evaluator_of_files)
    if was_open and (
        evaluator.auditor.dataset.findings.retry or failures(evaluator.auditor.dataset)
    ):
        _EVALUATORS.forget(planned.fingerprint)  # What failed is tried again.
        evaluator = _EVALUATORS.get(planned.fingerprint, evaluator_of_files)
    if request.data != DEMO:
        dataset, origin = evaluator.auditor.dataset, planned.origin
        table = origin.splits if request.splits else ""
        facts = table or "", request.pattern, dataset.format, len(dataset), request.names
        with contextlib.suppress(InputError):  # The Load screen reports a broken workspace.
            save_recent(Recent(origin.path, *facts, origin.images or "", request.read_all))
    return evaluator
