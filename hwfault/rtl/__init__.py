"""Memory files, test vectors and Verilog for a model, and their check in an HDL simulator."""
