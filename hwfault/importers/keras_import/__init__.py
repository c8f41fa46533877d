"""Keras and QKeras files to layers, without Keras."""
