"""A stand-in for the Hugging Face hub on loopback, with one repository."""

import hashlib
import json
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

REVISION = "0" * 40


@contextmanager
def hub(repository, files, kind="models", failing=()):
    """Serve the files, but for those in `failing` at the time.

    Yields the address, and a count of the bytes sent of each file.
    """
    tree = [{"type": "file", "path": n, "size": len(c), "oid": "0"} for n, c in files.items()]
    api, sent = f"/api/{kind}/{repository}", Counter()
    routes = {api: ("", json.dumps({"id": repository, "sha": REVISION}).encode())}
    for revision in ("main", REVISION):
        routes[f"{api}/tree/{revision}"] = "", json.dumps(tree).encode()
        start = f"{'' if kind == 'models' else f'/{kind}'}/{repository}/resolve/{revision}"
        routes |= {f"{start}/{name}": (name, content) for name, content in files.items()}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            name, whole = routes.get(unquote(self.path.partition("?")[0]), (None, b""))
            name, whole = (None, b"") if name in failing else (name, whole)
            content, wanted = whole, self.headers["Range"]
            self.send_response(404 if name is None else 206 if wanted else 200)
            if wanted:
                first, last = map(int, wanted.removeprefix("bytes=").split("-"))
                content = whole[first : last + 1]
                self.send_header("Content-Range", f"bytes {first}-{last}/{len(whole)}")
            self.send_header("Content-Length", str(len(content)))
            self.send_header("ETag", f'"{hashlib.sha256(whole).hexdigest()}"')
            self.send_header("X-Repo-Commit", REVISION)
            self.end_headers()
            return name, content

        def do_GET(self):
            name, content = self.do_HEAD()
            sent[name] += len(content)
            self.wfile.write(content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", sent
        finally:
            server.shutdown()
