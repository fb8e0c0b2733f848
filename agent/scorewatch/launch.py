"""The first code that the command runs. It imports next to nothing, so that it runs at once."""

import signal
import sys


def main() -> None:
    if sys.argv[1:2] == ["run"]:
        # SIGHUP would end the agent while it loads. It waits instead, until the agent can reload.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    from scorewatch import cli

    cli.main()
