"""The process that calls a task's function, so that a crash or a hang ends nothing else.

Messages are pickles, each after its length. The first is the task, and the others are items.
"""

import faulthandler
import os
import pickle
import signal
import threading
import traceback
from queue import SimpleQueue
from typing import IO

from templateleak_core._runtime import __version__
from templateleak_core._runtime.errors import InputError


def send(stream: IO[bytes], message: bytes) -> None:
    stream.write(len(message).to_bytes(8) + message)
    stream.flush()


def receive(stream: IO[bytes]) -> bytes:
    length = int.from_bytes(stream.read(8))
    if not length or len(message := stream.read(length)) < length:
        raise EOFError
    return message


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Its parent ends it.
    replies, inbox = os.fdopen(os.dup(1), "wb"), SimpleQueue[bytes]()
    os.dup2(2, 1)  # What a library prints is no reply.
    threading.Thread(target=_listen, args=(inbox,), daemon=True).start()
    try:
        version, content = pickle.loads(inbox.get())
        if version != __version__:
            raise InputError(f"A worker has TemplateLeak {__version__}, and needs {version}.")
        task = pickle.loads(content)
        for folder in task.folders:
            if not folder.exists():
                raise InputError(f"{folder}: a worker cannot see it. It needs the same path.")
    except Exception as error:
        send(replies, _raised(error))
        return
    send(replies, pickle.dumps((None, None)))
    with open(os.devnull, "w") as nowhere:
        while True:
            item = inbox.get()
            # Its watchdog is a C thread, so it also ends a loop that holds the GIL.
            faulthandler.dump_traceback_later(task.seconds, file=nowhere, exit=True)
            try:
                reply = pickle.dumps((task.function(pickle.loads(item)), None))
            except Exception as error:
                reply = _raised(error)
            faulthandler.cancel_dump_traceback_later()
            send(replies, reply)


def _listen(inbox: SimpleQueue[bytes]) -> None:
    try:
        with os.fdopen(os.dup(0), "rb") as messages:
            while True:
                inbox.put(receive(messages))
    finally:
        os._exit(0)  # Its parent has finished with it, or has gone.


def _raised(error: Exception) -> bytes:
    """Any but bad input is sent as text, since its class may be one that only a worker imports."""
    if isinstance(error, InputError):
        return pickle.dumps((None, InputError(str(error))))
    failure = RuntimeError(f"{type(error).__name__}: {error}")
    failure.add_note("".join(traceback.format_exception(error)))
    return pickle.dumps((None, failure))


if __name__ == "__main__":
    main()
