"""Stand in front of every route of the dashboard, and check the host name and the token."""

import hmac
import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from html import escape
from urllib.parse import urlencode, urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from templateleak_core.ui.access import is_loopback

_HEALTH = "/_stcore/health"
_PRIVATE = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}
_LOGIN_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="color-scheme" content="light dark">
<meta name="viewport" content="width=device-width">
<title>TemplateLeak</title>
<form style="font: 1rem/1.5 system-ui; max-width: 28rem; margin: 20vh auto; padding: 1rem">
<h1>TemplateLeak</h1>
<p>{problem} It was printed when the dashboard started. Ask the person who started it.</p>
{hidden}
<label>Token <input name="token" type="password" required autofocus></label>
<button>Open the dashboard</button>
</form>
"""


@dataclass(frozen=True)
class Rules:
    """Whom a dashboard lets in."""

    hosts: Sequence[str]
    """The host names that it answers to, which may be patterns such as `*.example.org`."""
    any_address: bool
    """Whether it also answers to any IP address. Only a name can be pointed here by a stranger."""
    token: str | None
    """None lets in everyone who can reach it."""
    shared: bool
    """Whether a connection to loopback needs the token too. Any other always does."""
    base_path: str = ""

    def allows_host(self, header: str) -> bool:
        try:
            host = (urlsplit(f"//{header}").hostname or "").rstrip(".")
            patterns = (name.strip("[] ").rstrip(".").lower() for name in self.hosts)
            if any(fnmatchcase(host, pattern) for pattern in patterns):
                return True
            ipaddress.ip_address(host)
        except ValueError:
            return False
        return self.any_address


class Guard:
    """ASGI middleware. A link with `?token=` sets a cookie, which later requests must carry."""

    def __init__(self, app: ASGIApp, rules: Rules) -> None:
        self._app, self._rules = app, rules

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        instead = None if scope["type"] == "lifespan" else self._answer(HTTPConnection(scope))
        if instead is None:
            await self._app(scope, receive, send)
        else:
            await (instead if scope["type"] == "http" else WebSocketClose())(scope, receive, send)

    def _answer(self, request: HTTPConnection) -> Response | None:
        """Return what to answer in the dashboard's place, or None to let the request through."""
        rules, (address, port) = self._rules, request.scope.get("server") or (None, None)
        if request.scope["path"] == rules.base_path + _HEALTH:
            return None  # It says only "ok", and a load balancer has no token.
        if not rules.allows_host(request.headers.get("host", "")):
            advice = "Start it with --allow-host NAME, or list the name in server.allowedHosts."
            return PlainTextResponse(f"This dashboard does not answer to that name. {advice}", 400)
        if rules.token is None or (is_loopback(address) and not rules.shared):
            return None
        # Browsers send a host's cookies to all of its ports, so each dashboard has its own name.
        cookie = f"templateleak-{port}"
        proof = hmac.digest(rules.token.encode(), cookie.encode(), "sha256").hex()
        given = request.query_params.get("token")
        others = [pair for pair in request.query_params.multi_items() if pair[0] != "token"]
        if not (_same(request.cookies.get(cookie, ""), proof) or _same(given or "", rules.token)):
            return _login_page(others, wrong=given is not None)
        if given is None:
            return None
        # This takes the token out of the address bar, so that links can be passed on without it.
        response = RedirectResponse(f"?{urlencode(others)}", 303, _PRIVATE)
        response.set_cookie(cookie, proof, secure=request.url.is_secure, httponly=True)
        return response


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.strip().encode(), expected.encode())


def _login_page(query: list[tuple[str, str]], *, wrong: bool) -> Response:
    hidden = (f'<input type="hidden" name="{escape(k)}" value="{escape(v)}">' for k, v in query)
    problem = "That is not this dashboard's token." if wrong else "This dashboard needs its token."
    return HTMLResponse(_LOGIN_PAGE.format(problem=problem, hidden="".join(hidden)), 401, _PRIVATE)
