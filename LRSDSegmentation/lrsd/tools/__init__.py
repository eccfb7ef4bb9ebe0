"""One file for each tool. A tool is a function from a case and the user's input to an `Edit`.

It changes nothing itself: `case.with_edit(tool(case, ...))` does, and with that come undo, storage and the withdrawal
of approval. `threshold.py` is the shortest example. `inputs.py` checks points and masks, for all of them.
"""
