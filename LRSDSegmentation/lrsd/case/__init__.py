"""The editable result: its structures, its edits and their measurements."""
