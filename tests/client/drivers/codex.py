"""The real Codex."""

import json
import os
import re
import signal
from contextlib import suppress

from tests.client.drivers.driver import MACHINE, Driver
from tests.client.mock_api import tool

CONFIG = """
model = "mock"
model_provider = "mock"
sandbox_mode = "workspace-write"
allow_login_shell = false  # A login shell would take the commands under test off the PATH.

[sandbox_workspace_write]  # The scratch home is in /tmp, where no real one is.
exclude_slash_tmp = true
exclude_tmpdir_env_var = true

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"

[projects."{project}"]
trust_level = "trusted"
"""


class Codex(Driver):
    name = "codex"
    package = "@openai/codex@0.177.4"
    program = f"@openai/codex-linux-{MACHINE}/vendor/*/bin/codex"
    lacks = frozenset({"ending a turn"})
    ready = "mock default"

    def configure(self):
        self.save(".codex/config.toml", CONFIG.format(url=self.api.url, project=self.project))
        return {}

    def headless(self, prompt):
        return ["exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", prompt]

    def launch(self, *options, seat=""):
        """Open a window, and trust the hooks if it is the first."""
        is_first = "trusted_hash" not in (self.fs.scratch / ".codex/config.toml").read_text()
        command = ["env", f"MEMORYFS_BOX={seat}", "codex", *options]
        self.tmux("new-session", "-d", "-x", 200, "-y", 50, *command)
        if is_first:
            self.until(lambda: "Trust all" in self.screen())
            self.until(lambda: self.tmux("send-keys", "2") or "› 2." in self.screen())
            self.tmux("send-keys", "Enter")
        self.until(lambda: self.ready in self.screen())

    def close(self):
        super().close()
        for file in self.fs.scratch.glob(".codex/app-server-daemon/*.pid"):  # They outlive windows.
            with suppress(ProcessLookupError, FileNotFoundError):
                os.kill(json.loads(file.read_text())["pid"], signal.SIGKILL)

    def shell(self, command, **options):
        return tool("exec_command", cmd=command, shell="/bin/bash", **options)

    def write(self, path, text):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch"
        return self.shell(f"apply_patch <<'EOF'\n{patch}\nEOF")

    def delegate(self, child):
        def wait():
            parent = next(r for r in reversed(self.api.seen) if "agent_id" in r.text)
            (agent,) = re.findall(r'"agent_id": ?"(.*?)"', parent.results[-1][1])
            return tool("multi_agent_v1.wait_agent", targets=[agent], timeout_ms=60_000)

        return [tool("multi_agent_v1.spawn_agent", message=child.prompt), wait]
