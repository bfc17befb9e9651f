"""The dashboard: a page that shows a device, either live at `/` or from a saved journal."""
