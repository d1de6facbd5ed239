"""Find the install to work on: its root, version and platform. Never imports it."""
