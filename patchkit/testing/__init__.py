"""Run the patches' regression tests in the target's interpreter, and on scratch copies without a patch."""
