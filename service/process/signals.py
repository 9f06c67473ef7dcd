"""The signals that stop the service. A terminal sends its own to the workers too."""

import signal

HANGUP = getattr(signal, "SIGHUP", None)


def stop_signals() -> list[signal.Signals]:
    """SIGTERM, Ctrl-C, Ctrl-\\, and the closing of the terminal unless under `nohup`."""
    names = ("SIGTERM", "SIGINT", "SIGQUIT", "SIGHUP")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    return [n for n in numbers if n != HANGUP or signal.getsignal(n) != signal.SIG_IGN]
