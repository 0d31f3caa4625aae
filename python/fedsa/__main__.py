"""The `fedsa` command."""

import signal
import sys

from . import _native

# -P keeps a folder named fedsa in the working directory from standing in for this package.
OWN_COMMAND = [sys.executable, "-P", "-m", "fedsa"]


def main() -> None:
    """Carries out the command line and exits with its status."""
    # The command handles Ctrl-C itself, and Python's handler would raise again once it had.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(OWN_COMMAND, ["fedsa", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
