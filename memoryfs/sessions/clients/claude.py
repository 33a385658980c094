"""How Claude Code differs from other clients."""

from memoryfs.sessions.clients.client import COMMON_MOMENTS, Client, Moment
from memoryfs.sessions.fields import Fields

_SCHEDULING_TOOLS = ("CronCreate", "ScheduleWakeup")
# The editing tools, each with the field of its input that names the file.
_PATH_FIELDS = {
    "Write": "file_path",
    "Edit": "file_path",
    "MultiEdit": "file_path",
    "NotebookEdit": "notebook_path",
}


class Claude(Client):
    """Describes Claude Code, which also takes mail at a stop and can schedule its own prompts."""

    name = "claude"
    moments = COMMON_MOMENTS | {
        "PostToolBatch": Moment.TOOL,
        "StopFailure": Moment.ABORT,
        "SubagentStop": Moment.ASIDE,
        "TaskCompleted": Moment.ASIDE,
    }
    mail_moments = Client.mail_moments | {Moment.STOP}
    asking_tools = ("AskUserQuestion", "ExitPlanMode")
    exports_pid = True
    # Its long-lived children keep an id from before `/clear`, or get a made-up one.
    has_stale_ids = True
    # The default advice suits it: it asks the user about some quoted text, such as a line that
    # starts with #, but not about a file.

    def edited_paths(self, payload: Fields) -> list[str]:
        field = _PATH_FIELDS.get(payload.text("tool_name"))
        return [payload.object("tool_input").text(field)] if field else []

    def turn_ending(self, reason: str) -> dict[str, object]:
        return {"continue": False, "stopReason": reason}

    def scheduled_prompts(self, payload: Fields) -> list[str]:
        jobs = payload.objects("session_crons")
        for call in payload.objects("tool_calls"):
            if call.text("tool_name") in _SCHEDULING_TOOLS:
                jobs += call.objects("tool_input")
        return [job.text("prompt") for job in jobs if job.text("prompt")]
