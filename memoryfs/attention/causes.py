"""Why each thread's latest request was refused, for the file `.refusal`.

The kernel passes on only an errno. The words are those that the request logged in `errors`.
"""

import errno
from contextvars import ContextVar
from dataclasses import dataclass

_MOST_THREADS = 1024


@dataclass(slots=True)
class Request:
    """One request of the kernel, with the cause that it logged last and the log that got it."""

    log: object = None
    cause: str = ""


# A task that a request starts inherits this, so the cause of a large send's refusal arrives too.
_current: ContextVar[Request] = ContextVar("request")


def begin_request() -> Request:
    """Collect what this task logs from now on in a new `Request`."""
    _current.set(request := Request())
    return request


def note_cause(log: object, cause: str) -> None:
    """Tell the request that is being served, if there is one, what it has logged."""
    if request := _current.get(None):
        request.log = log
        request.cause = cause


class Causes:
    """Remembers the latest refused request of each thread, and forgets the oldest threads."""

    def __init__(self) -> None:
        self._latest: dict[int, tuple[int, Request]] = {}

    def refused(self, thread: int, code: int, request: Request) -> None:
        self._latest.pop(thread, None)
        if request.cause:
            self._latest[thread] = code, Request(request.log, request.cause)
            if len(self._latest) > _MOST_THREADS:
                del self._latest[next(iter(self._latest))]

    def text(self, thread: int, log: object) -> str:
        """Give the errno's name and the cause, but only if the cause went to `log`.

        Thread ids are used again, so without that check one box could learn of another's.
        """
        code, request = self._latest.get(thread, (0, Request()))
        if request.log is not log:
            return ""
        return f"{errno.errorcode[code]} {request.cause}\n"
