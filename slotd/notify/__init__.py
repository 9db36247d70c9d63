"""What the user is told, when, and through which channel."""
