from templateleak_core.ui.cli.main import command

raise SystemExit(command())
