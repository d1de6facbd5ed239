"""Making patches: from two versions of a file, a diff, a script, or a patch for another release."""
