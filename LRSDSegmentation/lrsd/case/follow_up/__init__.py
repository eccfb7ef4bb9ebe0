"""One patient's results over time: which lesion became which, and how the disease has responded."""
