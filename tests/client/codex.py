"""The real Codex, and a Responses API that plays scripted commands to it."""

import json
import platform
import subprocess
import uuid

from tests.client.mock_api import Handler

VERSION = "0.177.4"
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
"""


def install(cache):
    folder = cache.mkdir(f"codex-{VERSION}")
    machine = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
    pattern = f"node_modules/@openai/codex-linux-{machine}/vendor/*/bin/codex"
    if not any(folder.glob(pattern)):
        command = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", folder]
        subprocess.run([*command, f"@openai/codex@{VERSION}"], check=True)
    return next(folder.glob(pattern))


class Codex:
    """A user of Codex who has run `install-hook`."""

    def __init__(self, fs, program, enter, api):
        self.fs, self.api = fs, api
        self.project = fs.scratch / "shop"
        for folder in (self.project, fs.scratch / ".codex"):
            folder.mkdir()
        (fs.scratch / ".codex/config.toml").write_text(CONFIG.format(url=api.url))
        variables = [f"HOME={fs.scratch}", f"PATH={fs.env['PATH']}", "LANG=C.UTF-8"]
        self.prefix, self.program = [*enter, "env", "-i", *variables], program
        fs.run("memoryfs", "install-hook", "--client", "codex").check_returncode()

    def run(self, *commands, variables=(), **options):
        """Run a session whose model runs these commands; give what each one showed it."""
        calls = [{"cmd": command, "shell": "/bin/bash", **options} for command in commands]
        self.requests = requests = []

        class Responses(Handler):
            def do_POST(self):
                requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.end_headers()
                for event in stream(calls.pop(0) if calls else None):
                    self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

        arguments = ["exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "go"]
        self.api.RequestHandlerClass = Responses
        try:
            done = self.fs.run(*self.prefix, *variables, self.program, *arguments, cwd=self.project)
        finally:
            self.api.RequestHandlerClass = Handler
        assert done.returncode == 0, done.stdout + done.stderr
        return [item["output"] for item in requests[-1]["input"] if "output" in item]


def stream(call):
    id = uuid.uuid4().hex
    if call:
        item = {"type": "function_call", "name": "exec_command", "call_id": id}
        item["arguments"] = json.dumps(call)
    else:
        item = {"type": "message", "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": "Done."}]
    yield {"type": "response.created", "response": {"id": id}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": id}}
