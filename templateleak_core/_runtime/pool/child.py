"""The program of a child process, which calls the work's function on one item at a time.

It reads pickles from stdin, each after its length: first the work, and then the items. It answers
each on stdout with a pickled (result, error).
"""

import faulthandler
import os
import pickle
import signal
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from typing import IO, Any

from templateleak_core._runtime import __version__
from templateleak_core._runtime.messages import InputError

_Inbox = SimpleQueue[Callable[[], Any]]
"""For each item that has arrived, a call that gives the function's argument."""


def send(stream: IO[bytes], message: bytes) -> None:
    stream.write(len(message).to_bytes(8) + message)
    stream.flush()


def receive(stream: IO[bytes]) -> bytes:
    length = int.from_bytes(stream.read(8))
    if not length or len(message := stream.read(length)) < length:
        raise EOFError
    return message


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C, the parent ends this process.
    messages, replies = _take_pipes()
    try:
        version, content = pickle.loads(receive(messages))
        if version != __version__:
            raise InputError(f"A worker has TemplateLeak {__version__}, but needs {version}.")
        work, folders = pickle.loads(content)
        folders.enter()
    except EOFError:  # The parent has gone.
        return
    except Exception as error:
        send(replies, _error_reply(error))
        return
    inbox = _Inbox()
    threading.Thread(target=_listen, args=(messages, work.prepare, inbox), daemon=True).start()
    send(replies, pickle.dumps((None, None)))
    with open(os.devnull, "w") as nowhere:
        while True:
            argument = inbox.get()
            # faulthandler's watchdog is a C thread, so it also ends a loop that holds the GIL.
            faulthandler.dump_traceback_later(work.seconds, file=nowhere, exit=True)
            try:
                reply = pickle.dumps((work.function(argument()), None))
            except Exception as error:
                reply = _error_reply(error)
            faulthandler.cancel_dump_traceback_later()
            send(replies, reply)


def _take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Move the pipes from and to the parent off stdin and stdout, out of every library's reach.

    What a library prints then goes to stderr. And on Windows, loading numpy looks at stdin, which
    would hang for as long as another thread waits to read from it.
    """
    messages, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return messages, replies


def _listen(messages: IO[bytes], prepare: Callable[[Any], Any] | None, inbox: _Inbox) -> None:
    """Queue the items as they arrive. Those that need preparing start on that at once, in turn."""
    preparer = ThreadPoolExecutor(1)
    try:
        while True:
            item = partial(pickle.loads, receive(messages))
            if prepare:
                inbox.put(preparer.submit(lambda load: prepare(load()), item).result)
            else:
                inbox.put(item)
    finally:
        os._exit(0)  # The parent has closed the pipe, or has died.


def _error_reply(error: Exception) -> bytes:
    """Pickle an error as an InputError or a RuntimeError, since the parent may lack its class."""
    if isinstance(error, InputError):
        return pickle.dumps((None, InputError(str(error))))
    failure = RuntimeError(f"{type(error).__name__}: {error}")
    failure.add_note("".join(traceback.format_exception(error)))
    return pickle.dumps((None, failure))


if __name__ == "__main__":
    main()
