"""Border points: each click refits its neighbourhood, and the border then passes through it."""
