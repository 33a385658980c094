"""How Cursor differs from other clients."""

import json
from types import MappingProxyType

from memoryfs.sessions.clients.client import Client, Moment
from memoryfs.sessions.fields import Fields


class Cursor(Client):
    """Describes Cursor, which has its own names for hooks and fields."""

    name = "cursor"
    moments = MappingProxyType(
        {
            "sessionStart": Moment.START,
            "beforeSubmitPrompt": Moment.PROMPT,
            "postToolUse": Moment.TOOL,
            "stop": Moment.STOP,
            "sessionEnd": Moment.END,
        }
    )
    mail_moments = frozenset({Moment.TOOL})

    def conversation_id(self, payload: Fields) -> str:
        return payload.text("conversation_id")

    def context_answer(self, payload: Fields, context: str) -> str:
        return json.dumps({"additional_context": context})

    def prompt_answer(self, prompt: str) -> str:
        return json.dumps({"followup_message": prompt})
