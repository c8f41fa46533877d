"""Training for fault tolerance: its settings, its theory, and comparisons of its results."""
