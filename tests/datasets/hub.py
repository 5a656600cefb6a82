"""A stand-in for the Hugging Face hub on loopback, with one repository.

As on the hub, a request for a shard or a picture is redirected to a signed address on a second
server, and only the requests to the first count towards the rate limit.
"""

import hashlib
import json
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote

REVISION = "0" * 40
REDIRECTED = (".parquet", ".png", ".zip")
FILES_PER_PAGE = 5


class Hub:
    """The repository, how it misbehaves, and what was asked of it. Tests change it as it runs."""

    def __init__(self, repository, files, kind):
        self.repository, self.kind = repository, kind
        self.commits, self.newest = {REVISION: files}, REVISION
        self.token = None
        """The token that the repository's files need, if it is gated."""
        self.signature = "first"
        """Changing this makes the signed addresses expire."""
        self.fault = lambda name: None
        """Gives a status, "drop", "cut", "hang" or None for a file's name. The API's is empty."""
        self.limit, self.used, self.refused = None, 0, 0
        """The counted requests that a window allows, and has had. A test ends the window."""
        self.sent, self.counted, self.tokens_leaked = Counter(), Counter(), 0
        self.closing, self.lock = threading.Event(), threading.Lock()

    def commit(self, files):
        self.newest = str(len(self.commits)) * 40
        self.commits[self.newest] = files


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, (path, _, query) = self.server.hub, self.path.partition("?")
        path, query = unquote(path), parse_qs(query)
        api = f"/api/{hub.kind}/{hub.repository}"
        files = f"{'' if hub.kind == 'models' else f'/{hub.kind}'}/{hub.repository}/resolve/"
        if hub.store.endswith(self.headers["Host"]):
            hub.tokens_leaked += "Authorization" in self.headers
            if query["signature"] != [hub.signature]:
                return self.answer(403)
            return self.send_file(*path[1:].split("/", 1))
        if path.startswith(api):
            return self.send_facts(*path.removeprefix(api).split("/")[1:], query=query)
        if not path.startswith(files):
            return self.answer(401, {"X-Error-Code": "RepoNotFound"})
        revision, name = path.removeprefix(files).split("/", 1)
        revision = hub.newest if revision == "main" else revision
        with hub.lock:
            if hub.used == hub.limit:
                hub.refused += 1
                return self.answer(429, {"RateLimit": '"resolvers";r=0;t=239'})
            hub.used += 1
            hub.counted[name] += 1
        if hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            return self.answer(401, {"X-Error-Code": "GatedRepo"})
        if name.endswith(REDIRECTED):
            target = f"{hub.store}/{revision}/{quote(name)}?signature={hub.signature}"
            return self.answer(302, {"Location": target})
        return self.send_file(revision, name)

    do_HEAD = do_GET

    def send_facts(self, what="revision", revision="main", *folder, query):
        hub, headers = self.server.hub, {}
        revision = hub.newest if revision == "main" else revision
        if revision not in hub.commits:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        if folder:  # The repository has no folders to list.
            return self.answer(404, {"X-Error-Code": "EntryNotFound"})
        facts = {"id": hub.repository, "sha": revision}
        if what == "tree":
            rows = [
                {"type": "file", "path": n, "size": 0, "oid": "0"} for n in hub.commits[revision]
            ]
            start = int(query.get("cursor", [0])[0])
            facts = rows[start : (end := start + FILES_PER_PAGE)]
            if end < len(rows):
                link = f"{hub.address}{self.path.partition('?')[0]}?cursor={end}"
                headers["Link"] = f'<{link}>; rel="next"'
        return self.answer(200, headers, json.dumps(facts).encode(), "")

    def send_file(self, revision, name):
        if (whole := self.server.hub.commits.get(revision, {}).get(name)) is None:
            return self.answer(404, {"X-Error-Code": "EntryNotFound"})
        headers = {"ETag": f'"{hashlib.sha256(whole).hexdigest()}"', "X-Repo-Commit": revision}
        if not (wanted := self.headers["Range"]):
            return self.answer(200, headers, whole, name)
        first, last = map(int, wanted.removeprefix("bytes=").split("-"))
        if first >= len(whole):
            return self.answer(416)
        headers["Content-Range"] = f"bytes {first}-{min(last, len(whole) - 1)}/{len(whole)}"
        return self.answer(206, headers, whole[first : last + 1], name)

    def answer(self, status, headers=None, content=b"", name=None):
        hub = self.server.hub
        fault = None if name is None else hub.fault(name)
        if fault == "hang":
            hub.closing.wait()
        if fault in ("drop", "hang"):
            return
        if isinstance(fault, int):
            status, headers, content = fault, {}, b""
        self.send_response(status)
        for key, value in {**(headers or {}), "Content-Length": len(content)}.items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET" and content:
            content = content[: len(content) // 2] if fault == "cut" else content
            hub.sent[name] += len(content)
            self.wfile.write(content)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def _serving(stand_in):
    with Server(("127.0.0.1", 0), Handler) as server:
        server.hub = stand_in
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            stand_in.closing.set()
            server.shutdown()


@contextmanager
def hub(repository, files, kind="models"):
    """Serve the files. Yields the address, and the `Hub`."""
    stand_in = Hub(repository, files, kind)
    with _serving(stand_in) as stand_in.address, _serving(stand_in) as stand_in.store:
        yield stand_in.address, stand_in
