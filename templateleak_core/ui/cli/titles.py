"""Print the titles in a PDF as an outline, with their page numbers."""

import argparse

from templateleak_core.ui.cli.console import ConsoleProgress, print_json, print_text, say


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE.pdf")
    add("--model", metavar="FILE.json", help="a model from train-titles (default: built in)")
    add("--json", action="store_true", help="print FinTOC's JSON instead of an outline")


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core._runtime.files import existing_path
    from templateleak_core._runtime.messages import InputError
    from templateleak_core.datasets.formats.fintoc import to_fintoc
    from templateleak_core.datasets.words.from_files import scanned_pages
    from templateleak_core.titles.detector import find_titles
    from templateleak_core.titles.model import default_model, read_model
    from templateleak_core.titles.reading import page_count

    if (path := existing_path(arguments.file)).is_dir():
        raise InputError(f"{arguments.file}: is a folder. Give one PDF, or run audit on it.")
    model = read_model(existing_path(arguments.model)) if arguments.model else default_model()
    with ConsoleProgress() as progress:
        resolved = path.resolve()
        scans = scanned_pages(resolved.parent, {resolved.name: page_count(path)}, True, progress)
        titles = find_titles(path, model, progress, scans[resolved.name])
    if not titles:
        say(f"{arguments.file}: no title was found.")
    if arguments.json:
        print_json(to_fintoc(titles))
        return 0
    for title in titles:
        print_text(f"{title.page:>4}  {'  ' * (title.depth - 1)}{title.text}")
    return 0
