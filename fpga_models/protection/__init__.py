"""Redundant storage and clipping: hardware that withstands faults."""
