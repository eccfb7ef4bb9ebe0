"""Training what lies behind border points and parts on simulated clicks. `__main__.py` has the command."""
