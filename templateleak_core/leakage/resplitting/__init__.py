"""Remove a leak: plan new splits, export them, and audit the export. Start at `resplit`."""
