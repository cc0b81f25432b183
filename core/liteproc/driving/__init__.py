"""The driver carries out what the rules ask, for many runs at once. Start reading at `driver`."""
