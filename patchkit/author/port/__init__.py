"""Carry a patch to a release on which its anchors no longer hold."""
