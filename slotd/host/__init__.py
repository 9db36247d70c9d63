"""All that differs between macOS and Linux."""
