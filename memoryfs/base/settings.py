"""Settings: `MEMORYFS_<KEY>`, else config.toml, else the default."""

import errno
import os
import re
import tomllib
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from memoryfs.base.refusal import Refusal

DEFAULT_DOMAIN = "memoryfs.invalid"
_TRUTH = {"true": True, "yes": True, "on": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class Settings:
    """The value of every setting. Each field is a key of config.toml."""

    domain: str = DEFAULT_DOMAIN
    relay_domains: list[str] = field(default_factory=list)
    sendmail: str = ""
    sendmail_retry_minutes: float = 60
    post_new_command: str = ""
    turn_limit: float = 30
    remind_minutes: float = 60
    page_age_seconds: float = 60
    burst_seconds: float = 300
    blocked_seconds: float = 20
    page_list: bool = False
    monitor: bool = True
    monitor_spacing_seconds: float = 2.5
    recall_model: str = "Xenova/all-MiniLM-L6-v2"
    hints: bool = True
    wake: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def load(cls, path: str) -> "Settings":
        """Read the file and the environment, or raise a Refusal that names the fault."""
        try:
            text = Path(path).read_text("utf-8-sig") if os.path.exists(path) else ""
            given = {key.lower(): value for key, value in tomllib.loads(text).items()}
            for key in _KINDS.keys() - {"wake"}:
                if value := os.environ.get(f"MEMORYFS_{key.upper()}"):
                    given[key] = value
            return cls(**{key: _converted(key, value) for key, value in given.items()})
        except UnicodeError:
            raise Refusal(errno.EINVAL, f"{path}: save it as UTF-8") from None
        except (ValueError, OSError) as error:
            raise Refusal(errno.EINVAL, f"{path}: {error}") from None


_KINDS = {each.name: each.type for each in fields(Settings)}


def _converted(key: str, value: object) -> Any:
    """The value as its setting's type, also when it was given as text. Raises ValueError."""
    kind, text = _KINDS.get(key), str(value).strip()
    if kind is None:
        nearest = "".join(f"; did you mean {name}?" for name in get_close_matches(key, _KINDS, 1))
        raise ValueError(f"there is no setting {key!r}{nearest}")
    if kind is float:
        return number(text, key)
    if kind is bool:
        if text.lower() in _TRUTH:
            return _TRUTH[text.lower()]
        raise ValueError(f"{key} must be true or false, not {text!r}")
    if key == "relay_domains":
        names = value if isinstance(value, list) else text.replace(",", " ").split()
        return [_domain(key, str(name)) for name in names]
    if not isinstance(value, dict if key == "wake" else str):
        raise ValueError(f"{key} must be {'a table' if key == 'wake' else 'text in quotes'}")
    return _domain(key, text) if key == "domain" else value


def number(text: str, what: str = "the value") -> float:
    """Parse a decimal number that is 0 or more. Raises a ValueError that names `what`."""
    if not re.fullmatch(r"[0-9]{0,15}\.?[0-9]{1,15}", text):
        raise ValueError(f"{what} must be a number, 0 or more, not {text[:40]!r}")
    return float(text)


def _domain(key: str, name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9.-]{0,200}[A-Za-z0-9])?", name.strip()):
        raise ValueError(f"{key}: {name!r} is not a domain name")
    return name.strip().lower()
