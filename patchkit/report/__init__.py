"""What a command found, and its forms: a terminal, plain lines, Markdown and JSON."""
