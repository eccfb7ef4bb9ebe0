"""Training the perceptron behind a border point on simulated clicks. `__main__.py` has the command."""
