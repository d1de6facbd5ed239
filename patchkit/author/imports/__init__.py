"""Read the changes that people already have: unified diffs and anchor scripts."""
