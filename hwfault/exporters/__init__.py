"""Models out, as files."""
