"""Made-up names of places and firms, and the values that are filled in on the demo's forms."""

from collections.abc import Callable
from random import Random

PERSON = "person"
"""The kind of value that is blacked out on the page, so that the demo names nobody."""

_STARTS = (
    "Alder", "Bramble", "Corvin", "Dunner", "Elver", "Fennel", "Gorse", "Hazel", "Ivy", "Juniper",
    "Kestrel", "Larch", "Marrow", "Nettle", "Osier", "Plover", "Quill", "Rushen", "Sorrel",
    "Teasel",
)  # fmt: skip
_ENDS = ("mere", "haven", "stoke", "vale", "gate", "holm", "reach", "combe")
PLACES = tuple(start + end for start in _STARTS for end in _ENDS)


def _pick(rng: Random, choices: str) -> str:
    return rng.choice(choices.split("|"))


_MAKERS: dict[str, Callable[[Random], str]] = {
    "code": lambda rng: f"{_pick(rng, 'AK|BR|LM|TX|WD')}-{rng.randint(1000, 9999)}",
    "count": lambda rng: str(rng.randint(1, 9)),
    "date": lambda rng: f"{rng.randint(1, 28):02d}/{rng.randint(1, 12):02d}/25",
    "email": lambda rng: f"desk@{rng.choice(_STARTS).lower()}.example",
    "firm": lambda rng: f"{rng.choice(PLACES)} {_pick(rng, 'Ltd|Inc.|Co.')}",
    "money": lambda rng: f"{rng.uniform(12, 980):.2f}",
    "number": lambda rng: str(rng.randint(10_000, 99_999)),
    "phone": lambda rng: f"555-01{rng.randint(0, 99):02d}",  # A range that is kept for fiction.
    "place": lambda rng: rng.choice(PLACES),
    "street": lambda rng: f"{rng.randint(2, 98)} {rng.choice(_STARTS)} {_pick(rng, 'Road|Lane')}",
    "time": lambda rng: f"{rng.randint(7, 19):02d}:{_pick(rng, '00|15|30|45')}",
}


def make_value(kind: str, rng: Random) -> str:
    """A value of a kind such as "date", or one of some choices such as "Rail|Air"."""
    return _MAKERS[kind](rng) if kind in _MAKERS else _pick(rng, kind)
