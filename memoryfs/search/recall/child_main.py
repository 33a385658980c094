"""The program of each of recall's processes: it makes one object, and calls its methods on request.

Requests come on standard input, and it ends when that does, so it never outlives the server.
"""

import os
import pickle
import pkgutil
import signal
import sys
from typing import Any

LENGTH_BYTES = 4


def framed(value: object) -> bytes:
    """Give a request or an answer as it is sent: pickled, after its length."""
    data = pickle.dumps(value)
    return len(data).to_bytes(LENGTH_BYTES) + data


def main(class_name: str, niceness: str, *arguments: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # A terminal's Ctrl-C is for the server.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not pass for an answer.
    served: Any = None
    answer: tuple[object, str | None]  # the result, or the fault
    while length := int.from_bytes(sys.stdin.buffer.read(LENGTH_BYTES)):
        method, values = pickle.loads(sys.stdin.buffer.read(length))
        try:
            if served is None:
                served = pkgutil.resolve_name(class_name)(*arguments)
                os.nice(int(niceness))  # only now, since a question may be waiting for the start
            answer = (getattr(served, method)(*values) if method else None), None
        except Exception as error:
            answer = None, f"{type(error).__name__}: {error}"
        answers.write(framed(answer))
        answers.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
