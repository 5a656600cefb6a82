from templateleak_core.cli.main import command

raise SystemExit(command())
