"""The `featgen` command."""

import signal
import sys

from featgen import _native


def main() -> int:
    # Python's own handler only takes a note, which nothing would read until the command is done.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
