"""Interactive panels for JupyterLab. They hold controls and state; the mathematics is elsewhere."""
