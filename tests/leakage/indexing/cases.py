"""Known pages, and batches to check against them."""

from tests.leakage.templates.cases import PEOPLE, sheet, small_print, write_sheets


def invoices(vendor, numbers):
    return {
        f"{vendor[:3]}{n}x.png": sheet([vendor, "Bill to:", PEOPLE[n % 6]], small_print(vendor), n)
        for n in numbers
    }


def permits(year, numbers):
    """The form of each year keeps five lines, in another place."""
    body = [*small_print(year, 9 + year % 3), *small_print("form", 5)]
    head = ["Application for a Permit", f"Form 77 ({year})"]
    return {f"F{year}n{n}x.png": sheet(head, body, n, 18 + year % 10) for n in numbers}


def write_weeks(folder):
    """Write the known pages, and a batch with a known vendor, a stranger and a new edition."""
    known = invoices("Acme Tools Ltd", range(4)) | invoices("Borealis Foods GmbH", range(2))
    batch = invoices("Acme Tools Ltd", (10, 11)) | invoices("Cobalt Mining Inc", range(20, 25))
    write_sheets(folder, train=known | permits(2019, (0, 1)), test=batch | permits(2021, (30, 31)))
    return folder / "train", folder / "test"
