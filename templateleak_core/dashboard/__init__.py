"""Widgets and state that the screens share. With pages/, the only users of streamlit."""
