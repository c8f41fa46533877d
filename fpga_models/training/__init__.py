"""The datapath that trains a dense network online, in fixed point or in float64."""
