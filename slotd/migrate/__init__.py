"""Import from launchd and cron."""
