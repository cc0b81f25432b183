"""A command is a function of a Session and its own options. It returns its exit code, or None for 0."""
