"""Read a report's file without a browser."""

import re
from html import unescape


def body(path):
    return path.read_text("utf-8").partition("<main>")[2].partition("</main>")[0]


def text(path, tag=None):
    """Return the visible text of the report, or of its first element with this tag."""
    found = re.search(f"<{tag}>(.*?)</{tag}>", body(path), re.S)[1] if tag else body(path)
    return " ".join(unescape(re.sub("<[^>]*>", " ", found)).split())
