"""Send requests to Hugging Face: time them out, try again, show the waits and explain failures."""

import logging
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from typing import Any, TypeVar
from urllib.parse import urlsplit

from templateleak_core._runtime.messages import InputError, Progress, duration, silent

T = TypeVar("T")
R = TypeVar("R")
TIMEOUT_SECONDS = 30.0
_RETRIES, _RETRIES_AT_FIRST = 5, 2
_MOST_TIMEOUTS = 16
"""After this many in a row, the rest of a `fetch_all` fails without a request."""
_THREADS, _REPORT_SECONDS = 8, 0.25
_TOKEN_ADVICE = "set HF_TOKEN to a token that may read it, or run hf auth login"
_ANNOUNCED_WAIT = re.compile(r"(Rate limited\. Waiting|Retrying in) ([\d.]+)s")
_LOG = logging.getLogger(__name__)

_outage = threading.Event()
"""Set once a request has run out of tries. Until one succeeds, later ones get a single try.

Otherwise each of a thousand pictures would wait through the whole back-off before it failed.
"""


class HubError(InputError):
    """Something cannot be fetched. `cause` is a clause, and `status` is the HTTP status, if any."""

    def __init__(self, message: str, cause: str = "", status: int | None = None) -> None:
        super().__init__(message)
        self.cause, self.status = cause, status


@dataclass
class _Batch:
    """What the threads of one `fetch_all` share with the thread that called it."""

    shows_waits: bool
    abandoned: bool = False
    timeouts_in_a_row: int = 0
    waiting_for: str = ""
    waiting_until: float = 0.0


class _ThisThread(threading.local):
    batch: _Batch | None = None
    in_request = False


_this_thread = _ThisThread()


def endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def get(url: str, name: str, headers: dict[str, str] | None = None, *, first: bool = False) -> Any:
    """Return the response, read whole, or raise a `HubError` about the thing called `name`.

    The `first` request of a piece of work gives up sooner, and at once if the machine is offline.
    """
    with explaining_errors(name):
        from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, http_backoff, httpx

        batch = _this_thread.batch or _Batch(shows_waits=False)
        if batch.abandoned:
            raise InputError(f"{name}: the download was stopped.")
        if batch.timeouts_in_a_row >= _MOST_TIMEOUTS:
            raise httpx.TimeoutException(url)
        options: dict[str, Any] = {"max_retries": _RETRIES_AT_FIRST if first else _RETRIES}
        if first:
            dropped = httpx.ReadTimeout, httpx.ReadError, httpx.RemoteProtocolError
            options["retry_on_exceptions"] = dropped
        elif _outage.is_set():
            options |= {"retry_on_exceptions": (), "retry_on_status_codes": 429}
        # The hub redirects to signed addresses on other hosts, which must not see the token.
        on_hub = urlsplit(url)[:2] == urlsplit(endpoint())[:2]
        sent = build_hf_headers(token=None if on_hub else False) | (headers or {})
        logging.getLogger(http_backoff.__module__).addFilter(_show_wait)
        _this_thread.in_request = True
        try:
            response = http_backoff("GET", url, headers=sent, timeout=TIMEOUT_SECONDS, **options)
            hf_raise_for_status(response)
        except Exception as error:
            batch.timeouts_in_a_row += isinstance(error, httpx.TimeoutException)
            if (_status(error) or 500) >= 500:
                _outage.set()
            raise
        finally:
            _this_thread.in_request = False
        _outage.clear()
        batch.timeouts_in_a_row = 0
        return response


def fetch_all(
    fetch: Callable[[T], R], items: Sequence[T], step: str, progress: Progress
) -> list[R]:
    """Call `fetch` on several threads. While the hub makes them wait, `progress` says how long."""
    batch = _Batch(shows_waits=progress is not silent)
    results: list[R] = []

    def fetch_in_batch(item: T) -> R:
        _this_thread.batch = batch
        return fetch(item)

    # Unlike an executor's, these threads are never joined, so Cancel and Ctrl-C do not sit out a
    # wait of five minutes.
    with ThreadPool(min(_THREADS, len(items)) or 1) as pool:
        try:
            for pending in [pool.apply_async(fetch_in_batch, (item,)) for item in items]:
                while not pending.ready():
                    left = batch.waiting_until - time.monotonic()
                    doing = _wait_text(batch.waiting_for, left) if left > 0 else step
                    progress(doing, len(results) / len(items))
                    pending.wait(_REPORT_SECONDS)
                results.append(pending.get())
        finally:
            batch.abandoned = True
    return results


@contextmanager
def explaining_errors(name: str) -> Iterator[None]:
    """Turn what huggingface_hub raises in the block into a `HubError` about `name`."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The hub's errors and its HTTP client's share no base class.
        cause = _cause(error)
        message = f"{name}: cannot be downloaded from Hugging Face: {cause}."
        raise HubError(message, cause, _status(error)) from error


def _status(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _cause(error: Exception) -> str:
    """Say why a request failed. A response's own text is not used, as it has signed addresses."""
    from huggingface_hub import errors
    from huggingface_hub.utils import httpx

    status = _status(error)
    if isinstance(error, errors.GatedRepoError):
        return f"it is gated. Accept its terms on its page, and then {_TOKEN_ADVICE}"
    if isinstance(error, errors.RepositoryNotFoundError) or status == 401:
        return f"it is private or does not exist. If it is private, {_TOKEN_ADVICE}"
    if isinstance(error, errors.RevisionNotFoundError):
        return "it has no such revision"
    if isinstance(error, errors.OfflineModeIsEnabled):
        return "HF_HUB_OFFLINE is set"
    if isinstance(error, httpx.TimeoutException):
        return "the request timed out"
    if status == 403:
        return f"access is refused. To get it, {_TOKEN_ADVICE}"
    if status == 429:
        return "the limit on requests is reached. With a token in HF_TOKEN the limit is higher"
    if status:
        return f"the server answered with status {status}"
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")


def _show_wait(record: logging.LogRecord) -> bool:
    """Filter huggingface_hub's log, which is the only place where its back-off announces a wait."""
    if not _this_thread.in_request or record.levelno != logging.WARNING:
        return True
    if found := _ANNOUNCED_WAIT.match(record.getMessage()):
        reason = "limits requests" if found[1].startswith("Rate") else "did not answer properly"
        batch, until = _this_thread.batch or _Batch(False), time.monotonic() + float(found[2])
        if until > batch.waiting_until + 0.9:  # Otherwise another thread is in the same wait.
            batch.waiting_for, batch.waiting_until = reason, until
            if not batch.shows_waits:
                _LOG.warning("%s.", _wait_text(reason, float(found[2])))
    return False


def _wait_text(reason: str, seconds: float) -> str:
    return f"Hugging Face {reason}: trying again in {duration(seconds)}"
