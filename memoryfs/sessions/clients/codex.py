"""How Codex differs from other clients."""

from memoryfs.sessions.clients.client import COMMON_MOMENTS, Client, Moment


class Codex(Client):
    """Describes Codex, whose commands run in a sandbox."""

    name = "codex"
    moments = COMMON_MOMENTS | {"PostToolUse": Moment.TOOL, "Interrupt": Moment.ABORT}
    sending_advice = (
        "Only a plain command gets past the sandbox: "
        "use no pipe, redirection, here-document, variable or $(...)."
    )

    def address_suffix(self, digits: str) -> str:
        # Its ids start with the time, so sessions that start together share their first digits.
        return digits[-8:]
