"""What the user operates: the command line in `cli`, and the Streamlit screens in `dashboard`.

`access` holds the rule that both need: which paths a dashboard may load.
"""
