"""The retraining study: `design` plans the runs, `job` trains them, and `scorer` compares them."""
