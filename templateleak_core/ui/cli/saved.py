"""List the saved audits, compare them side by side, or write one's report again."""

import argparse
from pathlib import Path

from templateleak_core._runtime.messages import InputError
from templateleak_core.ui.cli.console import print_json, print_text, say

SCHEMA = 1


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="audits to compare (default: list all)"
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print their figures as JSON")
    add("--report", type=Path, metavar="FILE.html", help="write the report as it was saved")
    add("--remove", action="store_true", help="delete the named audits")
    parser.add_argument(
        "--private", action="store_true", help="leave out page images, text and names"
    )


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core._runtime.files import check_output, write_whole
    from templateleak_core.reports.html import saved
    from templateleak_core.reports.html.render import to_html

    names = arguments.names
    if (arguments.report and len(names) != 1) or (arguments.remove and not names):
        raise InputError("--report takes the name of one audit, and --remove of one or more.")
    if arguments.private and not arguments.report:
        raise InputError("--private is for --report.")
    audits = saved.saved_named(names) if names else saved.saved_audits()
    if arguments.report:
        check_output(arguments.report, "--report", [Path(audits[0].origin.path)])
        write_whole(arguments.report, [to_html(saved.saved_report(names[0], arguments.private))])
        say(f"Wrote the report to {arguments.report}.")
    elif arguments.remove:
        for name in names:
            saved.remove_saved(name)
    elif arguments.json:
        keys = ("name", "made", "audit", "evaluation")
        entries = [{key: getattr(audit, key) for key in keys} for audit in audits]
        print_json({"schema": SCHEMA, "audits": entries})
    elif not audits:
        say("No audit is saved. Give --save NAME to audit or evaluate.")
    else:
        table = saved.side_by_side(audits)
        listing = table.T.filter(["Saved (UTC)", "Data set", "Grouping", "Overlap"])
        print_text((table if names else listing).to_string())
    return 0
