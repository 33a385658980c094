"""The real Claude Code."""

import json
from pathlib import Path

from tests.client.drivers.driver import KEY, MACHINE, Driver
from tests.client.mock_api import bash, tool

REPOSITORY = Path(__file__).parents[3]


class Claude(Driver):
    name = "claude"
    package = "@anthropic-ai/claude-code@2.1.358"
    program = f"@anthropic-ai/claude-code-linux-{MACHINE}/claude"
    waiver = ("--allowedTools=Bash,Write,Agent",)
    ready = "❯"

    def configure(self):
        first_run_answers = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]]},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        self.save(".claude.json", first_run_answers)
        # The mode that asks for every permission which no rule gives.
        self.save(".claude/settings.json", {"permissions": {"defaultMode": "default"}})
        return {
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.api.url,
            "DISABLE_AUTOUPDATER": 1,
        }

    def connect(self):
        self.run("plugin", "marketplace", "add", REPOSITORY)
        self.run("plugin", "install", "memoryfs@memoryfs")
        return super().connect()

    def headless(self, prompt):
        return ["-p", prompt]

    def shell(self, command):
        return bash(command)

    def write(self, path, text):
        return tool("Write", file_path=str(path), content=text)

    def delegate(self, child):
        return [tool("Agent", description="help", prompt=child.prompt, run_in_background=False)]

    def ask(self, *steps, options=(), seat="", denied=0):
        """As `play`, and check how many calls the client itself denied."""
        script = self.script(*steps)
        output = self.run("-p", script.prompt, "--output-format=json", *options, seat=seat)
        assert len(json.loads(output)["permission_denials"]) == denied, output
        return script.requests

    def open(self, *options):
        """Start an interactive session, and give its box once its monitor listens."""
        self.launch(*options)
        return self.until(lambda: [box["box"] for box in self.boxes() if box["listening"]])[0]
