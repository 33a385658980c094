"""Finds out which session a command runs in."""

from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.session_records import SessionRecords
from memoryfs.runtime.proc import UNSEEN, lineage, shares_pids
from memoryfs.sessions import client_process
from memoryfs.sessions.clients import CLIENTS, conversation_ids
from memoryfs.sessions.fields import Fields
from memoryfs.sessions.sessions import LiveSession, Sessions

_CLIENTS_WITH_STALE_IDS = {name for name, client in CLIENTS.items() if client.has_stale_ids}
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
        """Answer `memoryfs_cli.session.current` with the caller's session or an error.

        The answer is empty if the caller is in no session, or has named a seat of its own.
        """
        found, seat = self._candidates(question, caller), question.text("seat")
        if not found and not conversation_ids(question):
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
        answer: dict[str, object] = {"box": box.name, "project": project.name, "pid": pid or None}
        if "protocol" in question:  # A running monitor of the first release dies of any other key.
            answer["seat"] = bool(box.properties.seat)
        return answer

    def is_in_session(self, pid: int) -> bool:
        """Whether a live session's client has started the process, however indirectly."""
        clients = {live.session.process for live in self._sessions.live}
        return any(process in clients for process, _ in lineage(pid))

    def _candidates(self, question: Fields, caller: int) -> list[LiveSession]:
        """Return the live sessions that fit the caller's conversation ids, or else its process."""
        ids = conversation_ids(question)
        possible = [live for live in self._sessions.live if _inherited_other_ids(live, ids)]
        if not possible:
            return []
        if above := _nearest_known_by_process(possible, caller):
            return [live for live in above if live.session.id in ids.values()] or above
        named = [live for live in possible if live.session.id == ids.get(live.session.client)]
        processes = {client_process.behind(caller, question.pid)} - {UNSEEN}
        if named:  # If the conversation is open in several processes, prefer the caller's.
            return sorted(named, key=lambda live: live.session.process not in processes)[:1]
        # An id that names no live session rules out its client, unless it may just be stale.
        for client in _CLIENTS_WITH_STALE_IDS:
            if earlier := self._records.latest(ids.get(client, "")):
                processes.add(earlier.process)
        ruled_out = ids.keys() - _CLIENTS_WITH_STALE_IDS
        return [
            live
            for live in possible
            if live.session.process in processes and live.session.client not in ruled_out
        ]


def _nearest_known_by_process(sessions: list[LiveSession], caller: int) -> list[LiveSession]:
    """Return the sessions in the caller's nearest ancestor, of the clients that are known so."""
    if known := [live for live in sessions if CLIENTS[live.session.client].is_known_by_process]:
        for process, _ in lineage(caller):
            if found := [live for live in known if live.session.process == process]:
                return found
    return []


def _inherited_other_ids(live: LiveSession, ids: dict[str, str]) -> bool:
    """Tell whether the session started with all of `ids` that belong to other clients.

    If it did not, the caller runs in another client, which was started from the session's shell.
    """
    other_clients = ids.keys() - {live.session.client}
    return all(live.session.inherited.get(client) == ids[client] for client in other_clients)
