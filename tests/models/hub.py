"""A stand-in for the Hugging Face hub on loopback, with one repository."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def hub(repository, files):
    tree = [{"type": "file", "path": n, "size": len(c), "oid": "0"} for n, c in files.items()]
    routes = {f"/{repository}/resolve/main/{name}": content for name, content in files.items()}
    routes[f"/api/models/{repository}/tree/main"] = json.dumps(tree).encode()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            content = routes.get(self.path.partition("?")[0])
            self.send_response(404 if content is None else 200)
            content = content or b""
            self.send_header("Content-Length", str(len(content)))
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header("X-Repo-Commit", "0" * 40)
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
