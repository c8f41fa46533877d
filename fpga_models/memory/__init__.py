"""The datapath of the noisy-neuron associative memory."""
