"""One module for each command. Each has `run(request) -> Report`, and prints nothing."""
