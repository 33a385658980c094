"""Which session a command runs in."""

from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.session_records import SessionRecords
from memoryfs.runtime.proc import UNSEEN, shares_pids
from memoryfs.sessions import client_process
from memoryfs.sessions.hook_formats import Fields
from memoryfs.sessions.sessions import LiveSession, Sessions

_NO_BOX = (
    "this agent session has no box, since no hook reported its start; "
    "run `memoryfs install-hook` and resume it, or name a box with --box"
)


class Identity:
    """Answers `.session`, through which a command learns the box of its session."""

    def __init__(self, boxes: Boxes, records: SessionRecords, sessions: Sessions) -> None:
        self._boxes = boxes
        self._records = records
        self._sessions = sessions

    def identify(self, question: Fields, caller: int) -> dict[str, object]:
        """The answer to `memoryfs_cli.session.current`: a session, an error or nothing."""
        found, seat = self._candidates(question, caller), question.text("seat")
        if not found and not question.ids:
            return {}
        if len({each.pager for each in found}) != 1:
            # A seat that a live session holds was probably inherited from it.
            is_free = seat and self._boxes.get(seat) not in self._sessions.boxes()
            return {} if is_free else {"error": _NO_BOX}
        session, box = found[0].session, found[0].pager.box
        if seat and seat != session.seat:
            return {}
        project = self._sessions.project(session)
        pid = session.process.pid if shares_pids(caller) else 0
        return {"box": box.name, "project": project.name, "pid": pid or None}

    def _candidates(self, question: Fields, caller: int) -> list[LiveSession]:
        ids = question.ids
        # An id that a session did not inherit belongs to another client, started from its shell.
        possible = [
            live
            for live in self._sessions.live
            if all(
                live.session.inherited.get(c) == ids[c] for c in ids.keys() - {live.session.client}
            )
        ]
        if not possible:
            return []
        named = [live for live in possible if live.session.id == ids.get(live.session.client)]
        processes = {client_process.behind(caller, question.pid)} - {UNSEEN}
        if named:
            return sorted(named, key=lambda live: live.session.process not in processes)[:1]
        # Claude Code's long-lived children keep an id from before `/clear`, or get a made-up one.
        if earlier := self._records.latest(ids.get("claude", "")):
            processes.add(earlier.process)
        return [
            live
            for live in possible
            if live.session.process in processes
            and (live.session.client == "claude" or live.session.client not in ids)
        ]
