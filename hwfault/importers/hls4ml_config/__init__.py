"""Reads a configuration as hls4ml 1.3.0 does, and gives each layer the formats that its firmware has."""
