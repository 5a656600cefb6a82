"""Long work in a process of its own, which outlives whoever started it and can be resumed."""
