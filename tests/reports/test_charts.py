import pandas as pd

from templateleak_core.reports.charts.review_charts import signals_by_tau
from templateleak_core.similarity.signals.registry import SIGNALS


def test_every_signal_is_drawn_against_the_known_groups():
    rows = [(name, tau / 100, 0.5) for name in SIGNALS for tau in range(1, 101)]
    figure = signals_by_tau(pd.DataFrame(rows, columns=["signal", "tau", "f1"]), "f1")
    assert set(SIGNALS) <= {trace.name for trace in figure.data}
