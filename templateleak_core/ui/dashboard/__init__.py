"""The dashboard's widgets and state. The screens are in pages/, and `shell` draws each of them.

Every screen uses `state` (the user's choices, kept in the URL), `session` (the open data set and
its audit), `work` (progress, Cancel and errors), and `display` to draw. Most other modules are
a part of one screen, and say which.
"""
