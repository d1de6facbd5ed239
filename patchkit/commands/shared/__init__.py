"""What several commands need: the locked target, its plan, releases, and a registry to write to."""
