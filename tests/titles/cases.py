"""PDFs that are set line by line, and collections of generated prospectuses."""

from random import Random

from reportlab.pdfgen.canvas import Canvas

from templateleak_core.datasets.formats.fintoc import to_fintoc
from templateleak_core.titles.prospectuses.design import design
from templateleak_core.titles.prospectuses.writing import prospectus
from tests.builders import write_json

BODY, HEADING, SUBHEADING = ("Times-Roman", 10), ("Helvetica-Bold", 15), ("Helvetica-Bold", 11)
UNSEEN = 50_000
"""Designs from here on are not among those that the default model was trained on."""
_TEXT = "the holder may ask for any part of these assets to be paid out within a month"


class Paper:
    """An A4 PDF that is written from the top down. `x` and `y` are points from the top left."""

    def __init__(self, path, **options):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path, self.canvas = path, Canvas(str(path), (595, 842), **options)
        self.x, self.y, self._rng = 60, 100, Random(0)

    def put(self, text, font, x, y):
        self.canvas.setFont(*font)
        self.canvas.drawString(x, 842 - y, text)
        return x + self.canvas.stringWidth(text, *font)

    def line(self, text, font=BODY):
        self.y += 1.2 * font[1]
        self.put(text, font, self.x, self.y)

    def prose(self, lines=5, words=21):
        for line in range(lines):
            text = " ".join(self._rng.choices(_TEXT.split(), k=words))
            self.line(text.capitalize() if not line else text + "." * (line == lines - 1))
        self.y += 8

    def section(self, *lines, font=HEADING, words=21):
        self.y += 14
        for line in lines:
            self.line(line, font)
        self.y += 6
        self.prose(words=words)

    def new_page(self):
        self.canvas.showPage()
        self.x, self.y = 60, 100

    def save(self):
        self.canvas.save()
        return self.path


def write_collection(folder, *, gold=True, templates=4, shared=3):
    """Each template has two training documents, and a test one if it is shared.

    One more template is in the test split alone. Returns each file's template, by its name.
    """
    known = {}
    for template in range(templates + 1):
        template_design = design(UNSEEN + template, ("en", "fr")[template % 2])
        splits = ["train", "train"] * (template < templates)
        for copy, split in enumerate(splits + ["test"] * (not shared <= template < templates)):
            content, titles = prospectus(template_design, 100 * template + copy)
            known[name := f"fund-{template}{'abc'[copy]}.pdf"] = template
            (folder / split / "pdf").mkdir(parents=True, exist_ok=True)
            (folder / split / "pdf" / name).write_bytes(content)
            if gold:
                write_json(folder / split / "annots" / f"{name}.fintoc4.json", to_fintoc(titles))
    return known
