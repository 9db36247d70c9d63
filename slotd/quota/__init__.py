"""Reading limit messages."""
