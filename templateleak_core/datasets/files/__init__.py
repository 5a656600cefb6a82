"""Read the kinds of file that several formats share, knowing nothing of any one format.

`text` (encodings and JSON values), `markup` (XML), `tables` (CSV and Excel), `images`, `pdf_fields`
and `pdf_words`, `shards` (parquet and Arrow), `archives`, `arrow` (large JSON as columns), and
`folders` (paths, and picking files by their content).
"""
