"""Set up Streamlit's server for app.py: the guard, no look-ups of its own, and the address."""

import socket
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from typing import Any

from starlette.middleware import Middleware
from starlette.types import ASGIApp
from streamlit import config, net_util
from streamlit.web.server.server_util import get_url

from templateleak_core._runtime.messages import InputError
from templateleak_core.ui.access import LOOPBACK_NAMES, chosen_token, is_loopback
from templateleak_core.ui.guard import Guard, Rules

_EVERY_INTERFACE = ("", "0.0.0.0", "::")


def middleware() -> list[Middleware]:
    """Return what must stand in front of Streamlit's routes."""
    return [Middleware(_guarded)]


@asynccontextmanager
async def lifespan(app: Any) -> AsyncIterator[None]:
    """Print the dashboard's address, with its token if it needs one, and open a browser tab."""
    rules, address = _rules(), config.get_option("server.address") or ""
    local = "localhost" if address in _EVERY_INTERFACE else address
    names = [name for name in rules.hosts if "*" not in name and not is_loopback(name.strip("[]"))]
    query = f"/?token={rules.token}" if rules.shared and rules.token else ""
    print("\nThe dashboard is at:", flush=True)
    for name in dict.fromkeys([local, *names]):
        print(f"  {_url(name)}{query}", flush=True)
    if query:
        print("Whoever has the token can see the documents, so share it with care.", flush=True)
    elif rules.shared:
        print("It has no token, so whoever reaches it can see the documents.", flush=True)
    if not config.get_option("server.headless"):
        # Other users can read a browser's command line, so the token is not put there.
        threading.Thread(target=webbrowser.open, args=(_url(local),), daemon=True).start()
    yield


def rules_for(address: str | None, allowed_hosts: list[str], base_path: str = "") -> Rules:
    """Return the rules for a server with these settings. No address is every interface."""
    exposed = not is_loopback(address)
    named = [name for name in allowed_hosts if not is_loopback(name.strip("[]"))]
    own = [socket.gethostname()] if exposed else []
    listening = [] if (address or "") in _EVERY_INTERFACE else [str(address)]
    token, was_given = chosen_token()
    return Rules(
        hosts=[*LOOPBACK_NAMES, *allowed_hosts, *listening, *own],
        any_address=exposed,
        token=token,
        # A further name on loopback means that a proxy lets other machines in.
        shared=exposed or bool(named) or was_given,
        base_path=f"/{base_path.strip('/')}".rstrip("/"),
    )


@cache
def _rules() -> Rules:
    options = "server.address", "server.allowedHosts", "server.baseUrlPath"
    try:
        return rules_for(*map(config.get_option, options))
    except InputError as error:
        raise SystemExit(f"error: {error}") from error


def _guarded(app: ASGIApp) -> ASGIApp:
    guard = Guard(app, _rules())
    # Streamlit checks the host name only on its websocket, and cannot allow every IP address.
    config.set_option("server.allowedHosts", ["*"])
    # Before Streamlit refuses a foreign origin, it asks a web service for this machine's public
    # address, to compare with. No setting prevents that. With no address, it still refuses.
    net_util.get_external_ip = net_util.get_internal_ip = _no_address  # type: ignore[assignment]
    return guard


def _no_address() -> None:
    return None


def _url(host: str) -> str:
    return get_url(f"[{host}]" if ":" in host and "[" not in host else host)
