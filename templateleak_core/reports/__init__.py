"""Present results to people. Nothing here imports Streamlit.

`sentences`, `tables`, `charts` and `pictures` each turn a result into one kind of content, which
the dashboard, `terminal`, `notebook` and the report in `html` arrange. Start at `report.report`.
"""
