"""The report, which the Report screen and the HTML file both show.

`subject.gather` collects the results, `render.compose` writes them up as `blocks`, and
`render.to_html` makes the file. `saved` keeps finished reports in the workspace.

A sentence that only the report shows goes in `first_page` (for a reader who has read no paper),
`evidence` (the sections after that) or `examples` (captions). Any other goes in `sentences`.
"""
