"""Run the command line as `python -m templateleak_core`."""

from templateleak_core.ui.cli.main import command

raise SystemExit(command())
