"""The built-in presets. Each is a TOML file in this folder, read by `slotd.quota.rules`."""

PRESETS = ("claude", "codex", "gemini", "http")
