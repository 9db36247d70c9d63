"""slotctl. Each command imports only what it needs."""
