"""The report: what it is about, what it says, and the files that it becomes."""
