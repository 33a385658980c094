"""The real OpenCode."""

from tests.client.drivers.driver import KEY, MACHINE, Driver
from tests.client.mock_api import tool

PLUGIN_KIT = {"dependencies": {"@opencode-ai/plugin": "*"}}


class OpenCode(Driver):
    name = "opencode"
    package = "opencode-ai@1.19.5"
    program = f"opencode-linux-{MACHINE}/bin/opencode"
    ready = "Ask anything"

    def configure(self):
        options = {"baseURL": f"{self.api.url}/v1", "apiKey": KEY}
        settings = {"provider": {"anthropic": {"options": options}}, "autoupdate": False}
        settings["model"] = "anthropic/claude-sonnet-4-5"
        self.save(".config/opencode/opencode.json", settings)
        # It fetches a package for plugins unless that seems to be there. Ours does not need it.
        self.save(".config/opencode/package.json", PLUGIN_KIT)
        self.save(".config/opencode/package-lock.json", {"packages": {"": PLUGIN_KIT}})
        self.save(".config/opencode/node_modules/.keep", "")
        return {"OPENCODE_DISABLE_MODELS_FETCH": 1}

    def headless(self, prompt):
        return ["run", prompt]

    def shell(self, command):
        return tool("bash", command=command, description="run")

    def write(self, path, text):
        return tool("write", filePath=str(path), content=text)

    def delegate(self, child):
        return [tool("task", description="help", prompt=child.prompt, subagent_type="general")]
