"""The `alfven` command."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's own handler would only note a Ctrl-C, and no Python code runs until the command ends.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    program = "alfven" if __name__ == "__main__" else sys.argv[0]
    return _native.command([program, *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
