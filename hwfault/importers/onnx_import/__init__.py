"""ONNX and QONNX files to layers."""
