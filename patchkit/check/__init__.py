"""Is the patched code sound, and if an anchor failed, what happened to it?"""
