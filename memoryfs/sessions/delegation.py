"""Tells which hooks come from a subagent, for a client that does not mark them."""

from dataclasses import replace

from memoryfs.sessions.clients.client import Moment
from memoryfs.sessions.hook_call import HookCall

_OUTSIDE_A_TURN = (Moment.START, Moment.PROMPT, Moment.STOP, Moment.FINAL_STOP)


class Delegation:
    """Counts a session's running subagents, by the hooks around the tool that starts one.

    While one runs, a hook after a tool may be the subagent's, and so it brings no mail.
    """

    def __init__(self) -> None:
        # A server that starts in the middle of a turn must reckon with one, until that turn ends.
        self._running: int | None = None

    def follow(self, call: HookCall) -> HookCall:
        """Take note of a call, and return it as an aside if it may be a subagent's."""
        if not (tool := call.client.delegating_tool):
            return call
        if call.moment in _OUTSIDE_A_TURN:
            self._running = 0
        elif self._running is not None and call.payload.text("tool_name") == tool:
            step = 1 if call.moment is Moment.BEFORE_TOOL else -1
            self._running = max(self._running + step, 0)
        is_in_doubt = call.moment is Moment.TOOL and self._running != 0
        return replace(call, moment=Moment.ASIDE) if is_in_doubt else call
