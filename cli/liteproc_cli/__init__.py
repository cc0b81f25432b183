"""The `liteproc` command."""
