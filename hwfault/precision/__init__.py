"""How few bits: ranges, costs, sweeps and the search for formats."""
