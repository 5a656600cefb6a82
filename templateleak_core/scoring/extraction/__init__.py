"""The extraction task: read an extractor's answers, and score them by F1. Start with `task.py`.

`schema` says what a data set asks for: spans of words, field values or titles. `files` and
`title_lists` read predictions, and `mapping` turns them into entities that compare with true ones.
"""
