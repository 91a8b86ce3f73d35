"""Tell the user what a slow step is waiting for."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_FIRST_SECONDS = 5.0
_LATER_SECONDS = 15.0


@contextmanager
def waiting_for(describe: Callable[[], str]) -> Iterator[None]:
    """Log what is being waited for if the block is slow. Python prints these warnings on standard error."""
    ended = threading.Event()

    def tell() -> None:
        pause = waited = _FIRST_SECONDS
        while not ended.wait(pause):
            logging.getLogger(__name__).warning("waiting for %s (%.0f s so far)", describe(), waited)
            pause = _LATER_SECONDS
            waited += pause

    threading.Thread(target=tell, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
