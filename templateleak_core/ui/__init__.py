"""What the user operates: the command line in `cli`, and the Streamlit screens in `dashboard`.

`access` holds the rule that both need: which paths a dashboard may load. `server` sets up
the dashboard's server, and `guard` checks each request to it.
"""
