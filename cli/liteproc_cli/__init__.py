"""The `liteproc` command: arguments in, one call on a Runner, output and an exit code out."""

import gc
import sys


def main() -> None:
    gc.disable()  # Imports make many objects and no garbage. The session turns it on before any task.
    from liteproc_cli.app import dispatch

    dispatch(sys.argv[1:])
