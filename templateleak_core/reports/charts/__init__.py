"""Plotly figures of results, a module per topic. Each figure starts from `axes.chart`."""
