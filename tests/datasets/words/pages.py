"""Small printed forms, as PDFs and as scans."""

import io

import pypdfium2 as pdfium
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

WIDTH, HEIGHT = 420, 300
DELIVERY = [
    ("Harbour Freight Delivery Note", 30, 36),
    ("Customer account", 30, 80),
    ("Dispatch date", 230, 80),
    ("Vehicle number", 30, 120),
    ("Driver signature", 230, 120),
    ("Gross weight", 30, 160),
    ("Parcels received", 230, 160),
]
LIBRARY = [
    ("County Library Membership Card", 90, 30),
    ("Family name", 50, 90),
    ("Favourite branch", 250, 90),
    ("Home address", 50, 130),
    ("Renewal month", 250, 130),
    ("Books borrowed", 50, 190),
]
NOTICE = [("Scanned for the public archive. Ask the reading room for a better copy.", 20, 285)]


def words_of(lines):
    return [word for text, _, _ in lines for word in text.split()]


def write_pdf(target, lines=(), picture=None, hidden=()):
    """Lines are (text, left, baseline from the top). `hidden` ones are in the text layer alone."""
    canvas = Canvas(target if isinstance(target, io.BytesIO) else str(target), (WIDTH, HEIGHT))
    if picture:
        canvas.drawImage(ImageReader(picture), 0, 0, WIDTH, HEIGHT)
    for group, mode in ((lines, 0), (hidden, 3)):
        for text, x, y in group:
            line = canvas.beginText(x, HEIGHT - y)
            line.setFont("Helvetica", 12)
            line.setTextRenderMode(mode)
            line.textOut(text)
            canvas.drawText(line)
    canvas.save()
    return target


def scan(lines, degrees=0):
    with pdfium.PdfDocument(write_pdf(io.BytesIO(), lines).getvalue()) as document:
        picture = document[0].render(1.5).to_pil().convert("L")
    return picture.rotate(degrees, 3, fillcolor=255)


def filled(lines, *values):
    """Return the lines with a value added under each of the first labels."""
    return [
        *lines,
        *((value, x, y + 16) for value, (_, x, y) in zip(values, lines[1:], strict=False)),
    ]
