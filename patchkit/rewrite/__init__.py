"""Text and an edit in, text out. Nothing here touches a file."""
