"""The real Gemini CLI."""

from tests.client.drivers.driver import KEY, Driver
from tests.client.mock_api import tool

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "model": {"name": "gemini-2.5-pro"},  # Without one, it first asks a model which to use.
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
}


class Gemini(Driver):
    name = "gemini"
    package = "@google/gemini-cli@0.72.0"
    program = "@google/gemini-cli/bundle/gemini.js"
    lacks = frozenset({"idle wake"})
    waiver = ("--yolo",)
    ready = "Type your message"

    def configure(self):
        self.save(".gemini/settings.json", SETTINGS)
        self.save(".gemini/trustedFolders.json", {str(self.project): "TRUST_FOLDER"})
        return {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": self.api.url}

    def headless(self, prompt):
        return ["-p", prompt]

    def shell(self, command):
        return tool("run_shell_command", command=command)

    def write(self, path, text):
        return tool("write_file", file_path=str(path), content=text)

    def delegate(self, child):
        child.steps.append(tool("complete_task", result={"response": "Done."}))
        return [tool("invoke_agent", agent_name="generalist", prompt=child.prompt)]
