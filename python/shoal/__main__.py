"""The `shoal` command: this process becomes the program that the package carries."""

import os
import signal
import sys
from pathlib import Path

from . import _core


def main() -> None:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, which the program would inherit
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(_core.__file__).parent / "bin" / "shoal", ["shoal", *sys.argv[1:]])


if __name__ == "__main__":
    main()
