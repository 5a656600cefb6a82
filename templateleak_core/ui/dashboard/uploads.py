"""Keep uploaded files in the workspace, so that they load like any other folder."""

import hashlib
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from templateleak_core._runtime.files import build_once, safe_relative_path
from templateleak_core._runtime.messages import InputError
from templateleak_core._runtime.workspace import home


def store_upload(files: Sequence[tuple[str, bytes]]) -> Path:
    """Write (relative path, content) pairs and return their folder. Equal uploads share one."""
    paths = [safe_relative_path(name, "The upload") for name, _ in files]
    repeated, count = Counter(paths).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{repeated}: {count} uploaded files have this name. Upload their folder instead."
        )
    digest = hashlib.sha256()
    for name, content in sorted(files):
        digest.update(f"{name}\0{len(content)}\0".encode())
        digest.update(content)
    # An uploaded folder keeps its name. Loose files go in a folder named `upload`.
    tops = {path.parts[0] if len(path.parts) > 1 else "" for path in paths}
    top = tops.pop() if len(tops) == 1 else ""

    def fill(folder: Path) -> None:
        for path, (_, content) in zip(paths, files, strict=True):
            target = folder / path if top else folder / "upload" / path
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)

    return build_once(home() / "uploads" / digest.hexdigest()[:16], fill) / (top or "upload")


@contextmanager
def temporary_upload(name: str, content: bytes) -> Iterator[Path]:
    """Yield the path of an upload that is read only once. It keeps its name, for messages."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, safe_relative_path(name, "The upload").name)
        path.write_bytes(content)
        yield path
