"""The signals. Each is one way of scoring, from 0 to 1, whether two pages share a template.

To add a signal, write a module that defines `SIGNAL`, and list the module in `registry.py`. The
command line, the dashboard and the Python API then offer it. There are two ways to write one:

- If a join can find every similar pair, fill in a `base.Signal`, as `questions.py` does.
- If you can only score given pairs, subclass `features.Features` and call `features_signal`, as
  `image.py` does. You get the cache and a search for candidate pairs.

The default signal, `combined`, does not use a new signal by itself. To make it do so:

1. In `evidence.py`, give `DatasetEvidence` a field for the signal's data, and fill it in `_gather`.
   List a `Features` in `features`, and extend `comparable` if it makes more pages comparable.
2. In `combined.py`, score pairs in `_similarities` and weigh that score in `_decide`. A signal with
   a join of its own supplies its pairs in `_known_pairs`.
3. Make the signal's `version` a term of combined's, so that cached matches expire with it.
"""
