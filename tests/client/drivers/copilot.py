"""The real Copilot CLI."""

from tests.client.drivers.driver import KEY, MACHINE, Driver
from tests.client.mock_api import tool


class Copilot(Driver):
    name = "copilot"
    package = "@github/copilot@1.0.102"
    program = f"@github/copilot-linux-{MACHINE}/copilot"
    lacks = frozenset({"ending a turn"})
    waiver = ("--allow-all",)
    ready = "commands"

    def configure(self):
        self.save(".copilot/config.json", {"trustedFolders": [str(self.project)]})
        return {
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": self.api.url,
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "claude-sonnet-4.5",
            "COPILOT_OFFLINE": "true",
            "XDG_CACHE_HOME": self.executable.parent / "cache",  # It unpacks 200 MB there.
        }

    def headless(self, prompt):
        return ["-p", prompt]

    def interactive(self):
        return ["--experimental"]  # Only then does it load the extension that wakes it.

    def shell(self, command):
        return tool("bash", command=command, description="run")

    def write(self, path, text):
        return tool("create", path=str(path), file_text=text)

    def delegate(self, child):
        task = {"name": "help", "description": "help", "prompt": child.prompt, "mode": "sync"}
        return [tool("task", agent_type="general-purpose", **task)]
