"""The `npuprof` command."""

import signal
import sys
from pathlib import Path

from npuprof import _native


def main() -> int:
    # The command handles signals itself, and passes their settings on to the application that it profiles.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    start = ["-m", "npuprof"] if __name__ == "__main__" else [str(Path(sys.argv[0]).absolute())]
    return _native.run([sys.executable, *start], sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
