"""The `wake` table of config.toml: what an entry may say, and which one is a box's."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Any

from memoryfs.base.settings import number

_TEXTS = ("command", "webhook", "key_file", "key_env")


@dataclass(frozen=True)
class Wake:
    """One entry: the command or webhook, and the terms on which it runs."""

    command: str = ""
    webhook: str = ""
    key_file: str = ""
    key_env: str = ""
    timeout: float = 30
    senders: tuple[str, ...] = ()
    env: tuple[str, ...] = ()  # each NAME=VALUE, or a NAME whose value the server has

    @property
    def inherited(self) -> list[str]:
        """The names of the variables that it needs from whoever mounts."""
        return [name for name in (*self.env, self.key_env) if name and "=" not in name]

    @property
    def assigned(self) -> dict[str, str]:
        """The variables whose values the entry gives."""
        return dict(each.split("=", 1) for each in self.env if "=" in each)

    @classmethod
    def parse(cls, entry: Any) -> "Wake":
        """Read one entry of the table, or raise ValueError with what is wrong with it."""
        if not isinstance(entry, dict):
            raise ValueError("it must be a table with a command or a webhook")
        given = {key.lower().replace("-", "_"): value for key, value in entry.items()}
        timeout = number(str(given.pop("timeout", cls.timeout)), "timeout")
        env = given.pop("env", [])
        if not isinstance(env, list) or not all(isinstance(each, str) for each in env):
            raise ValueError('env must be a list such as ["NAME", "OTHER=value"]')
        listed = given.pop("from", [])
        senders = " ".join(map(str, listed)) if isinstance(listed, list) else str(listed)
        for key, value in given.items():
            if key not in _TEXTS:
                raise ValueError(
                    f"{key!r} is not one of {', '.join(_TEXTS)}, env, timeout and from"
                )
            if not isinstance(value, str) or not value.strip():
                raise ValueError(f"{key} must be text, and not blank")
        names = tuple(senders.lower().replace(",", " ").split())
        return cls(**given, timeout=timeout, senders=names, env=tuple(env))

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.webhook):
            raise ValueError("give either a command or a webhook")
        if self.webhook and not re.fullmatch(r"https?://[^\s/?#]+\S*", self.webhook, re.I):
            raise ValueError("the webhook must be an http:// or https:// URL")
        has_key = self.key_file or self.key_env
        if (self.command and has_key) or (self.key_file and self.key_env):
            raise ValueError("a key is for a webhook, and is in either a file or a variable")
        if self.key_env and not self.key_env.isidentifier():
            raise ValueError("give the name of the key's variable, not its value")
        if not all(each.partition("=")[0].isidentifier() for each in self.env):
            raise ValueError("each variable must be NAME or NAME=VALUE")
        if self.webhook and self.assigned:
            raise ValueError("only a command can be given a variable's value")


def is_prefix(name: str) -> bool:
    """Whether an entry's name, such as `worker-`, stands for all boxes whose names start so."""
    return len(name) > 1 and name.endswith("-") and not name.endswith("--")


def entry_for(names: Iterable[str], table: Container[str]) -> str | None:
    """Find a box's entry: one under its own name, or else the longest prefix that matches.

    `names` are the box's present name and then its former ones.
    """
    names = list(names)
    starts = (name[:end] for name in names for end in range(len(name), 1, -1))
    return next((key for key in (*names, *filter(is_prefix, starts)) if key in table), None)
