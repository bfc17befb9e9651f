"""Views of a device's state and history, for the dashboard, traces and saved journals."""
