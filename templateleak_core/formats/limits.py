"""Limits on what is unpacked. They lie far above real data sets, and stop a hostile file early."""

from templateleak_core.errors import InputError

MAX_UNPACKED_BYTES = 500 << 30
MAX_MEMBERS = 5_000_000
MAX_EXPANSION, _ALWAYS_FINE = 200, 256 << 20


def check_expansion(name: str, packed: int, unpacked: int, members: int = 0) -> None:
    if unpacked > MAX_UNPACKED_BYTES:
        cause = f"unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB"
    elif unpacked > max(_ALWAYS_FINE, MAX_EXPANSION * packed):
        cause = f"unpacks to over {MAX_EXPANSION} times its size"
    elif members > MAX_MEMBERS:
        cause = f"holds over {MAX_MEMBERS:,} files"
    else:
        return
    raise InputError(
        f"{name}: {cause}, which is past the limit. If you trust it, unpack it yourself."
    )
