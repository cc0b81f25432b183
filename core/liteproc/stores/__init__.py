"""Where runs are kept: see `contract`."""
