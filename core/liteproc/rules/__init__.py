"""The pure rules. Start reading at `step`."""
