"""Browser tests: a real dashboard server and a real Chromium. Start at `driver`."""
