"""Read the kinds of file that several formats share, knowing nothing of any one format.

`text` (encodings and JSON values), `tables` (CSV and Excel), `images`, `archives`, `arrow` (large
JSON as columns), and `folders` (paths, and picking files by their content).
"""
