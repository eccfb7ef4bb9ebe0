"""A follow-up as tables, pictures and a folder."""
