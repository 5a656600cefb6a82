"""Choose each demo form's words from `subjects.toml` and `phrases.toml`, and make up values."""

import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, Literal

PERSON = "person"
"""The kind of value that is blacked out on the page, so that the demo names nobody."""
_SMALL_PRINT_SHARE = 0.3
_Vocabulary = dict[str, Any]

_STEMS = (
    "Alder", "Bramble", "Corvin", "Dunner", "Elver", "Fennel", "Gorse", "Hazel", "Ivy", "Juniper",
    "Kestrel", "Larch", "Marrow", "Nettle", "Osier", "Plover", "Quill", "Rushen", "Sorrel",
    "Teasel",
)  # fmt: skip
_ENDINGS = ("mere", "haven", "stoke", "vale", "gate", "holm", "reach", "combe")
_PLACES = tuple(stem + ending for stem in _STEMS for ending in _ENDINGS)
"""Made-up names of towns."""


def _pick(rng: Random, choices: str) -> str:
    return rng.choice(choices.split("|"))


_VALUE_MAKERS: dict[str, Callable[[Random], str]] = {
    "code": lambda rng: f"{_pick(rng, 'AK|BR|LM|TX|WD')}-{rng.randint(1000, 9999)}",
    "count": lambda rng: str(rng.randint(1, 9)),
    "date": lambda rng: f"{rng.randint(1, 28):02d}/{rng.randint(1, 12):02d}/25",
    "email": lambda rng: f"desk@{rng.choice(_STEMS).lower()}.example",
    "firm": lambda rng: f"{rng.choice(_PLACES)} {_pick(rng, 'Ltd|Inc.|Co.')}",
    "money": lambda rng: f"{rng.uniform(12, 980):.2f}",
    "number": lambda rng: str(rng.randint(10_000, 99_999)),
    "phone": lambda rng: f"555-01{rng.randint(0, 99):02d}",  # A range that is kept for fiction.
    "place": lambda rng: rng.choice(_PLACES),
    "street": lambda rng: f"{rng.randint(2, 98)} {rng.choice(_STEMS)} {_pick(rng, 'Road|Lane')}",
    "time": lambda rng: f"{rng.randint(7, 19):02d}:{_pick(rng, '00|15|30|45')}",
}


def make_value(kind: str, rng: Random) -> str:
    """Make up a value of a kind such as "date", or pick one of choices such as "Rail|Air"."""
    return _VALUE_MAKERS[kind](rng) if kind in _VALUE_MAKERS else _pick(rng, kind)


@dataclass(frozen=True)
class Label:
    text: str
    value: str = ""
    """The kind of value that is filled in, as `make_value` takes it."""


@dataclass(frozen=True)
class Section:
    kind: Literal["fields", "office", "table", "choices", "remarks", "signature", "prose"]
    heading: str
    labels: tuple[Label, ...] = ()
    paragraphs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Wording:
    """All that one form says. A form of one page, or with no instructions, uses part of it."""

    subject: str
    issuer: str
    address: str
    title: str
    code: str
    introduction: str
    contact: Section
    topical: tuple[Section, ...]
    """The sections that are about the form's subject."""
    general: tuple[Section, ...]
    """The sections that any form might have, which fill what room is left."""
    closings: tuple[Section, ...]
    """The signature section of the first page, and that of the second."""
    small_print: str
    revision_notice: str
    """The sentence that a large revision adds."""
    guide_title: str
    guide: tuple[Section, ...]


def all_wordings(rng: Random) -> list[Wording]:
    """Return a wording for each title: every subject's first form, then its second, and so on."""
    subjects, phrases = _read("subjects.toml"), _read("phrases.toml")
    towns = iter(rng.sample(_PLACES, len(_PLACES)))
    rounds = min(len(subject["forms"]) for subject in subjects.values())
    return [
        _wording(name, subject, position, next(towns), phrases, rng)
        for position in range(rounds)
        for name, subject in subjects.items()
    ]


def _read(name: str) -> _Vocabulary:
    return tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def _wording(
    name: str, subject: _Vocabulary, position: int, town: str, phrases: _Vocabulary, rng: Random
) -> Wording:
    titles, notes = zip(*(line.split(": ") for line in subject["forms"]), strict=True)
    title, party = titles[position], make_value(subject["party"], rng)
    issuer = f"{town} {subject['issuers'].split('|')[position]}"
    initials = "".join(word[0] for word in title.split() if word[0].isupper())
    code = f"{initials}{rng.choice('- /')}{rng.randint(10, 990)}"
    facts = {kind: make_value(kind, rng) for kind in ("street", "phone")}
    facts |= {"issuer": issuer, "town": town, "title": title, "code": code}
    facts |= {"party": party.lower(), "Party": party}

    def sentences(key: str, count: int) -> str:
        return " ".join(_sentence(one, facts, rng) for one in rng.sample(phrases[key], count))

    def closing(page: int, statement: str) -> Section:
        signed = Label(_sentence(phrases["signature"][page], facts, rng))
        labels = signed, Label(make_value("Date|Dated|Date signed", rng), "date")
        heading = make_value(phrases["closing"][page], rng)
        return Section("signature", heading, labels, (statement,))

    fields = [Section("fields", *_sample(line, 4, 6, rng)) for line in subject["sections"]]
    table = Section("table", *_sample(subject["table"], 3, 4, rng))
    choices = [Section("choices", *_sample(line, 3, 6, rng)) for line in subject["choices"]]
    general = [Section("fields", *_sample(line, 3, 5, rng)) for line in phrases["sections"]]
    general += [
        Section("office", *_sample(phrases["office"], 2, 4, rng)),
        Section("remarks", make_value(phrases["remarks"], rng)),
    ]
    explained = [label for section in (*fields, table) for label in section.labels]
    related = [line for line in subject["forms"] if not line.startswith(title)]
    guide = (
        (f"{notes[position]} {sentences('directions', 2)}",),
        tuple(_explanation(label, phrases["explanations"], rng) for label in explained[:11]),
        tuple(rng.sample(related, len(related))),
    )
    return Wording(
        subject=name,
        issuer=issuer,
        address=f"{facts['street']}, {town}",
        title=title,
        code=code,
        introduction=f"{notes[position]} {sentences('directions', 1)}",
        contact=Section("fields", *_sample(phrases["contact"], 4, 6, rng, in_order=True)),
        topical=(fields[0], *rng.sample([table, choices[0]], 2), fields[1], choices[1]),
        general=tuple(rng.sample(general, len(general))),
        closings=(closing(0, sentences("declarations", 1)), closing(1, sentences("approvals", 1))),
        small_print=rng.choice(phrases["small_print"]) * (rng.random() < _SMALL_PRINT_SHARE),
        revision_notice=sentences("changes", 1),
        guide_title=make_value(phrases["guide_titles"], rng),
        guide=tuple(
            Section("prose", make_value(headings, rng), paragraphs=paragraphs)
            for headings, paragraphs in zip(phrases["guide_headings"], guide, strict=True)
        ),
    )


def _sample(
    line: str, minimum: int, maximum: int, rng: Random, *, in_order: bool = False
) -> tuple[str, tuple[Label, ...]]:
    """Pick a heading and some labels from "heading|other heading: label=value, label=value"."""
    headings, _, listed = line.partition(": ")
    entries = listed.split(", ")
    chosen = rng.sample(entries, rng.randint(minimum, maximum))
    if in_order:
        chosen.sort(key=entries.index)
    parts = (entry.partition("=") for entry in chosen)
    labels = tuple(Label(_pick(rng, texts), value) for texts, _, value in parts)
    return _pick(rng, headings), labels


def _sentence(pattern: str, facts: dict[str, str], rng: Random) -> str:
    picked = re.sub(r"\[(.*?)\]", lambda found: _pick(rng, found[1]), pattern)
    return picked.format_map(facts)


def _explanation(label: Label, patterns: dict[str, str], rng: Random) -> str:
    pattern = patterns.get(label.value, patterns["other"])
    return f"{label.text}: {_sentence(pattern, {'example': make_value(label.value, rng)}, rng)}"
