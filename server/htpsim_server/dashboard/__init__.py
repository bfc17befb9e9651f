"""One page that shows a device: live at `/`, or from a saved journal."""
