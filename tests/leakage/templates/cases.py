"""Pages of made-up paperwork as COCO, with a box of text for each line."""

from random import Random

from tests.builders import coco, write_json

PEOPLE = [
    "Maria Okafor",
    "John Lindqvist",
    "Priya Raman",
    "Tomas Novak",
    "Aiko Tanaka",
    "Omar Aziz",
]


def small_print(seed, lines=14):
    """Lines of six made-up words, the same for one seed."""
    rng = Random(seed)
    return [
        " ".join("".join(rng.choices("abcdefghiklmnoprstu", k=rng.randint(4, 7))) for _ in range(6))
        for _ in range(lines)
    ]


def sheet(head, body, number, spacing=24):
    """The first line is large and centred. Each page has its own figures, so none is a copy."""
    rng = Random(number)
    figures = [f"total {rng.randrange(10, 999)}.{rng.randrange(10, 99)}" for _ in range(3)]
    lines = [(head[0], 320 - 6 * len(head[0]), 12, 12 * len(head[0]), 20)]
    for row, text in enumerate([*head[1:], *body, *figures]):
        lines.append((text, 40, 50 + spacing * row, 7 * len(text), 11))
    return lines


def write_sheets(folder, **splits):
    for split, pages in splits.items():
        boxes = {name: [(0, *line[1:]) for line in lines] for name, lines in pages.items()}
        content = coco(boxes, ["text"])
        texts = (line[0] for lines in pages.values() for line in lines)
        for box, text in zip(content["annotations"], texts, strict=True):
            box["text"] = text
        write_json(folder / split / "_annotations.coco.json", content)
    return folder


def write_office(folder):
    """Acme is in both splits, Borealis only in training, and a form has an edition in each."""

    def invoices(vendor, numbers):
        return {
            f"{vendor[0]}{n}x.png": sheet([vendor, "Bill to:", PEOPLE[n]], small_print(vendor), n)
            for n in numbers
        }

    def forms(year, numbers, body, spacing):
        head = ["Application for a Permit", f"Form 77 ({year})"]
        return {f"F{n}x.png": sheet(head, body, n + 10, spacing) for n in numbers}

    old = ["tick here to pay by cheque", *small_print("form", 5), *small_print("old", 9)]
    new = [*small_print("new", 11), *small_print("form", 5), "tick here for a text message"]
    train = invoices("Acme Tools Ltd", range(4)) | invoices("Borealis Foods GmbH", range(2))
    test = invoices("Acme Tools Ltd", (4, 5)) | forms(2024, (2, 3), new, 19)
    return write_sheets(folder, train=train | forms(2019, (0, 1), old, 27), test=test)
