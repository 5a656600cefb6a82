"""Pages as HTML with inline SVG, styled by assets/*.css. The other modules build on `drawing`.

The HTML is shown as it is, so escape all of the user's text here. Saved audits hold this HTML, so
its CSS classes must keep working.
"""
