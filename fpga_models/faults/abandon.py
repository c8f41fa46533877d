"""Lets a long run on a worker thread notice that nobody waits for it any more, as after Ctrl-C."""

import threading
from concurrent.futures import CancelledError

_thread = threading.local()


def watch(abandoned: threading.Event) -> None:
    """Ties the calling thread's runs to an event."""
    _thread.abandoned = abandoned


def stop_if_abandoned() -> None:
    """Raises once this thread's event is set."""
    if (abandoned := getattr(_thread, "abandoned", None)) and abandoned.is_set():
        raise CancelledError
