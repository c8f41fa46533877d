"""The associative memory: making one, recalling from it, and its analysis."""
