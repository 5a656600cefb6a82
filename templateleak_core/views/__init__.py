"""Results as sentences, tables, charts and pictures, with no knowledge of the dashboard."""
