"""Score models on an audit's slices, with intervals, and test what else could explain a gap.

A `Task` takes one model from its files to its scores:

    files -> `Task.read` -> RawPredictions -> `Task.match` -> ScoredModel -> a score for each slice

`evaluator.py` runs those steps and returns the `Evaluation` of `result.py`. `detection/` (mAP) and
`extraction/` (F1) are the two tasks, and `predictions/` holds what they share. A new task is
listed in `registry.py`, and CONTRIBUTING.md has the steps.
"""
