"""Print a PDF's titles, each as it stands on the page."""

import argparse
import json

from templateleak_core.ui.cli.console import ConsoleProgress, plain, say


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE.pdf")
    add("--model", metavar="FILE.json", help="one from train-titles (default: the built-in one)")
    add("--json", action="store_true", help="print FinTOC's JSON instead of an outline")


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core._runtime.errors import InputError
    from templateleak_core._runtime.files import existing_path
    from templateleak_core.datasets.formats.fintoc import to_fintoc
    from templateleak_core.datasets.words.pictures import scanned_pages
    from templateleak_core.titles.detector import find_titles
    from templateleak_core.titles.model import default_model, read_model
    from templateleak_core.titles.reading import page_count

    if (path := existing_path(arguments.file)).is_dir():
        raise InputError(f"{arguments.file}: is a folder. Give one PDF, or run audit on it.")
    model = read_model(existing_path(arguments.model)) if arguments.model else default_model()
    with ConsoleProgress() as progress:
        whole = path.resolve()
        scans = scanned_pages(whole.parent, {whole.name: page_count(path)}, True, progress)
        titles = find_titles(path, model, progress, scans[whole.name])
    if not titles:
        say(f"{arguments.file}: no title was found.")
    if arguments.json:
        print(json.dumps(to_fintoc(titles), indent=2))
        return 0
    for title in titles:
        print(f"{title.page:>4}  {'  ' * (title.depth - 1)}{plain(title.text)}")
    return 0
