"""The only code that writes to a target, and the records that make that safe."""
