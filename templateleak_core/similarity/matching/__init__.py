"""Find the similar pairs among many pages without holding them all. Start with `matches.py`.

A join streams `Pairs` into a `Collector`, which keeps a spanning `forest` of them. Token `sets` are
joined by `exact` (with `dense` for near-duplicates) or by `minhash`; any other similarity by
`candidates`. `alignment` and `landmarks` pair two pages' boxes, and `anchors` their words.
`linkage` is the alternative to connected components.
"""
