"""From a mission and exhaustive results to failure rates."""
