"""Test sets for recall, and a project on a real mount that holds one.

A set is JSON: `corpora` is a list of `{"docs": {KEY: TEXT}, "queries": [{"text", "relevant"}]}`,
where `relevant` lists keys, and an optional `unrelated` lists prompts that concern no document. A
document whose key starts with `mail/` is sent as mail, under its first line; any other is a note.
"""

import json
from pathlib import Path

from tests.bench.measure import timed
from tests.support.agent import HOOK, Agent
from tests.support.recall import ask

OWN_SET = Path(__file__).with_name("sets") / "agents.json"


def load(path):
    return json.loads(path.read_text())


class Project:
    """A project with one session, which is given documents, questions and prompts."""

    def __init__(self, fs, name):
        self.fs = fs
        self.agent = Agent(fs, name).start()
        folder = fs.run("memory", "path", "--project", env=self.agent.env).stdout.strip()
        self.name = Path(folder).name
        self.variables = {name: str(value) for name, value in self.agent.env.items()}
        self.mail_keys = {}

    def add(self, key, text):
        if key.startswith("mail/"):
            subject, _, body = text.partition("\n")
            id = self.fs.send(self.agent.box, "alice", f"Subject: {subject}\n\n{body}")
            self.mail_keys[id] = key
        else:
            note = self.fs / self.name / "memory" / key
            if "/" in key:
                note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(text)

    def best_five(self, question):
        """The keys of the documents that the project recalls."""
        return [
            hit["path"].removeprefix("/memory/") if "path" in hit else self.mail_keys[hit["id"]]
            for hit in ask(self.fs, f".recall/{self.name}", question)
        ]

    def prompt(self, text):
        """Give the hook's seconds and what it adds, at a prompt that follows a compaction."""
        self.agent.hook("SessionStart compact")  # A note is hinted once between compactions.
        payload = self.fs.scratch / "payload"
        payload.write_text(json.dumps(self.agent.payload("UserPromptSubmit", prompt=text)))
        env = self.fs.env | self.variables
        answers = []

        def keep(output):
            answers.append(json.loads(output) if output else {})
            return True

        seconds = timed(["sh", HOOK, "UserPromptSubmit"], env, keep, stdin=payload)
        return seconds, answers[0].get("hookSpecificOutput", {}).get("additionalContext", "")
