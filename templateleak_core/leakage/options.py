"""Turn the options of the public functions into `Settings`, and document those options once."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from inspect import cleandoc, signature
from typing import Any, TypeVar

from templateleak_core._runtime.messages import InputError, joined, listed
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.corrections import saved_corrections
from templateleak_core.leakage.given_values import with_given_values
from templateleak_core.leakage.settings import Settings
from templateleak_core.similarity.settings import (
    DEFAULT_BINS,
    DEFAULT_SIGNAL,
    METHODS,
    Corrections,
    Grouping,
)
from templateleak_core.similarity.signals.base import Signal
from templateleak_core.similarity.signals.registry import (
    GIVEN_SIGNALS,
    SIGNALS,
    signal_named,
    usable_signals,
)

Function = TypeVar("Function", bound=Callable[..., object])
_GROUPING_OPTIONS = {"signal", "tau", "field", "bins", "method", "verify", "linkage", "corrections"}
_OPTIONS = _GROUPING_OPTIONS | {"sweep", "permutations", "seed", "reference", "target"}


def settings_from(dataset: Dataset | None, arguments: Mapping[str, Any]) -> Settings:
    """Call `make_settings` with the audit's options, out of a function's or command's arguments."""
    return make_settings(dataset, **{key: arguments[key] for key in _OPTIONS & arguments.keys()})


def dataset_and_settings(
    dataset: Dataset, arguments: Mapping[str, Any]
) -> tuple[Dataset, Settings]:
    """As `settings_from`, but `embeddings` or `templates` join the data set and are the signal."""
    given = [name for name in GIVEN_SIGNALS if arguments.get(name) is not None]
    if not given:
        return dataset, settings_from(dataset, arguments)
    choosing = ("signal", *GIVEN_SIGNALS, "field", "bins", "method", "verify")
    if len(rivals := [f"{name}=" for name in choosing if arguments.get(name) is not None]) > 1:
        raise InputError(
            f"{joined(rivals)} each choose what pages are compared by. Give only one of them."
        )
    dataset = with_given_values(dataset, given[0], arguments[given[0]])
    return dataset, settings_from(dataset, {**arguments, "signal": given[0]})


def make_settings(
    dataset: Dataset | None,
    *,
    signal: str | None,
    tau: float | None,
    sweep: Sequence[float] | None = None,
    field: str | None,
    bins: int | None,
    method: str | None,
    verify: bool | None,
    linkage: str,
    corrections: bool = False,
    **rest: Any,
) -> Settings:
    """Check the options, and fill in those that are None from the data set and the signal.

    Unless a signal is named, `field`, `bins`, `method` and `verify` each imply the one that they
    belong to. With no data set this only checks the options, which is useful before a long load.
    """
    if signal is None:
        signal = _implied_signal(dataset, field, bins, method is not None or verify is not None)
    bins, method = DEFAULT_BINS if bins is None else bins, METHODS[0] if method is None else method
    verify = verify is None or bool(verify)
    Grouping(bins=bins, method=method, verify=verify)  # Checks even what the signal ignores.
    chosen = signal_named(signal)
    if dataset is not None:
        if needed := chosen.missing_input(dataset):
            usable = " or ".join(other.name for other in usable_signals(dataset))
            raise InputError(f"The {signal} signal needs {needed}. This data set can use {usable}.")
        field = _field(dataset, chosen, field)
        if method != "exact" and not chosen.has_minhash:
            raise InputError(f"The {chosen.name} signal has no choice of method.")
    bins = bins if chosen.has_bins else DEFAULT_BINS
    return Settings(
        Grouping(chosen.name, bins, method, verify, field, linkage),
        chosen.default_tau if tau is None else tau,
        chosen.sweep if sweep is None else sweep,
        corrections=saved_corrections(dataset) if corrections and dataset else Corrections(),
        **rest,
    )


def with_signal(settings: Settings, dataset: Dataset, signal: Signal) -> Settings:
    """Switch to a signal at its default τ, with no sweep. A new signal keeps only the linkage."""
    grouping = settings.grouping
    if signal.name != grouping.signal:
        field = _field(dataset, signal, None)
        grouping = Grouping(signal.name, field=field, linkage=grouping.linkage)
    return replace(settings, grouping=grouping, tau=signal.default_tau, sweep=())


def with_single_linkage(settings: Settings) -> Settings:
    """Switch to single linkage, the only one that never separates two pages that match."""
    return replace(settings, grouping=replace(settings.grouping, linkage="single"))


def _implied_signal(
    dataset: Dataset | None, field: str | None, bins: int | None, has_method: bool
) -> str:
    if field is not None:
        return next(signal.name for signal in SIGNALS.values() if signal.field_choices)
    if bins is None and not has_method:
        return DEFAULT_SIGNAL
    has_questions = bins is None and dataset and SIGNALS["questions"].missing_input(dataset) is None
    return "questions" if has_questions else "layout"


def _field(dataset: Dataset, signal: Signal, wanted: str | None) -> str | None:
    if signal.field_choices is None:
        if wanted is not None:
            raise InputError(f"The {signal.name} signal takes no field.")
        return None
    fields = signal.field_choices(dataset)
    if wanted is None or wanted in fields:
        return wanted or fields[0]
    if alike := [field for field in fields if field.casefold() == str(wanted).casefold()]:
        return alike[0]
    # A nested field such as entities.company may go by its last part, if no other has that.
    nested = [field for field in fields if field.casefold().endswith(f".{wanted}".casefold())]
    if len(nested) == 1:
        return nested[0]
    raise InputError(f"There is no field named {wanted}. There are {listed(fields)}.")


_PARAMETERS = """
    signal : str, optional
        What pages are compared by: "combined", "wording", "aligned", "text", "image", "layout",
        "questions", "business" or "headings". The default is "combined", which uses all of them,
        unless `field`, `bins`, `method` or `verify` implies the signal that it belongs to.
    embeddings : array of shape (pages, n), optional
        In place of a signal: your own vector for each page, compared by cosine. `tau` is then 0.9,
        but the right one depends on the encoder. Rows are in the order of the table that was
        loaded, or of `dataset.pages()`. Or give a dict by split, or by the pages' names.
    templates : sequence, optional
        In place of a signal: your own label for each page, such as its vendor's id. Pages with one
        label are one template. They are in the same order as for `embeddings`.
    tau : float, optional
        The similarity from which two pages match: above 0, up to 1. For "combined" it is 0.8.
    bins : int, optional
        For "layout": the number of bins along each side of a page, 4 to 128. The default is 32.
    method : {"exact", "minhash"}, optional
        For "layout" and "questions": how matching pairs are found. The default is "exact".
    verify : bool, optional
        With "minhash": False accepts each candidate pair without computing its true similarity.
    field : str, optional
        For "business": the key field to compare. The default is the likeliest, such as "company".
    linkage : {"single", "average", "complete"}, default "single"
        How matches are joined into clusters. "single" gives connected components.
    seed : int, default 0
        Seeds every random draw, so that a result can be repeated.
    reference : str, optional
        The split that models are trained on. The default is "train".
    target : str, optional
        The split that models are scored on. The default is "test", or "valid" if there is no test.
    corrections : bool, default True
        Whether to apply the corrections to clusters that were saved in the dashboard.
    cache : bool, default True
        Whether to read and write the workspace's cache.
    scheduler : str, optional
        The address of a Dask cluster for per-file work, such as OCR.
"""
_TEST_PARAMETERS = """
    sweep : sequence of float, optional
        Further values of `tau` to report. The default is four that suit the signal.
    permutations : int, default 1000
        The number of random splits in the permutation test, up to 100,000.
"""


def documents_audit_options(function: Function) -> Function:
    """Fill a docstring's `%(audit)s` and `%(test)s` lines with the parameters that it shares."""
    shared = {"audit": _PARAMETERS, "test": _TEST_PARAMETERS}
    taken = signature(function).parameters
    entries = {
        name: "\n".join(
            e for e in re.split(r"\n(?=\w)", cleandoc(f"\n{text}")) if e.split()[0] in taken
        )
        for name, text in shared.items()
    }
    function.__doc__ = cleandoc(function.__doc__ or "") % entries
    return function
