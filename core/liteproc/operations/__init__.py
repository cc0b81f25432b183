"""The operations of a Runner. Each is a function of an engine, and has a command of the same meaning."""
