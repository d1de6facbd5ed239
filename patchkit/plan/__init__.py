"""Patches and sources in, a state for each patch and the new files out. Pure: nothing here writes."""
