"""`memoryfs wake`."""

import fcntl
import json
import os
import re
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import tomlkit
from tomlkit.items import Table

from memoryfs.base.home import Home
from memoryfs.base.names import OPERATOR, is_box_name
from memoryfs.base.settings import Settings
from memoryfs.boxes.offline import current_name
from memoryfs.daemon import launcher
from memoryfs.triggers.wake_table import Wake, is_prefix

from ..client import CannotLook
from ..client.places import home, mount_point
from ..common.completion import complete_boxes
from ..common.options import Seconds, json_option
from . import server
from .client_settings import replace

_POLL_SECONDS = 0.05
_empty_header = re.compile(r"^\[wake\.[^]]+\].*\n(?=(?:[ \t]*(?:#.*)?\n)*(?:\[|\Z))", re.M | re.I)


@click.command()
@click.argument("box", required=False, shell_complete=complete_boxes)
@click.option("--command", metavar="CMD", help="Run this under sh -c, in your home folder.")
@click.option("--webhook", metavar="URL", help="POST the box, sender, id and topic as JSON.")
@click.option("--key-file", type=click.Path(dir_okay=False), help="Holds the bearer token.")
@click.option("--key-env", metavar="NAME", help="The server's variable with the bearer token.")
@click.option("--env", metavar="NAME[=VALUE]", multiple=True, help="A variable that it needs.")
@click.option("--timeout", metavar="SECONDS", help="Stop a run after this long (30); 0 is never.")
@click.option("--from", "senders", metavar="BOX,…", multiple=True, help="Only for their mail.")
@click.option("--fire", is_flag=True, help="Run the wake now, and say how that went.")
@click.option("--clear", is_flag=True, help="Remove the wake.")
@click.option("--list", "listing", is_flag=True, help="Show the wakes.")
@json_option
def wake(
    box: str | None, fire: bool, clear: bool, listing: bool, as_json: bool, **options: Any
) -> None:
    """Run a command or a webhook for unattended mail.

    It fires when BOX gets mail that nobody is there to read. For `operator` it also fires when an
    agent is stuck, with the news in MEMORYFS_WAKE_NOTICE.

    A BOX that ends in - stands for all whose names start so. A command gets MEMORYFS_BOX and
    MEMORYFS_WAKE_FROM, _MSG, _TOPIC, _INTERRUPT and _SESSION. Of the server's other variables it
    gets those of the login, such as HOME, and those that --env names. Failures go to
    logs/wake.log.

    \b
    Example:
      memoryfs wake bob --command 'notify-send "mail from $MEMORYFS_WAKE_FROM"'
      memoryfs wake bob --fire
    """
    entry = _entry(**options)
    actions = [bool(entry), fire, clear, listing]
    if actions.count(True) != 1 or not (box or listing):
        raise click.UsageError("Give BOX with --command, --webhook, --fire or --clear; or --list.")
    name = _current(box or "")
    if listing:
        _list(name, as_json)
    elif fire:
        _fire(name)
    elif clear:
        _clear(name)
    else:
        _set(name, entry)


def _entry(
    senders: tuple[str, ...], env: tuple[str, ...], timeout: str | None, **texts: str | None
) -> dict[str, Any]:
    """Build a wake's entry for config.toml from the command's options."""
    entry: dict[str, Any] = {key: value for key, value in texts.items() if value is not None}
    if entry.get("key_file"):
        entry["key_file"] = os.path.abspath(os.path.expanduser(entry["key_file"]))
    if timeout is not None:
        seconds = Seconds().convert(timeout, None, click.get_current_context()) or 0.0
        entry["timeout"] = int(seconds) if seconds.is_integer() else seconds
    if env:
        entry["env"] = list(env)
    if senders:
        entry["from"] = " ".join(senders).lower().replace(",", " ").split() or [""]
    return entry


def _current(name: str) -> str:
    """Return the name that a box has now, after any renames. A prefix stays as it is."""
    if is_prefix(name):
        return name.lower()
    return current_name(Home(home()), name) or name.lower()


def _set(name: str, entry: dict[str, Any]) -> None:
    try:
        inherited = Wake.parse(entry).inherited
        json.dumps(entry, ensure_ascii=False).encode()  # TOML holds nothing but Unicode.
    except ValueError as error:
        raise click.UsageError(f"This is no wake: {error}.") from None
    boxes = [each for each in entry.get("from", []) if "@" not in each]
    for each in (name, *boxes):
        if not is_box_name(each):
            raise click.ClickException(f"{each!r} is not a box name; `message who` lists the boxes")
    with _editing() as (table, is_dotted):
        _empty_entries(table, name)
        # A header among `wake.bob.command = …` lines would capture the settings below it.
        table.setdefault(name, tomlkit.inline_table() if is_dotted else {}).update(entry)
    for each in boxes if is_prefix(name) else (name, *boxes):
        if each != OPERATOR and not current_name(Home(home()), each):
            click.echo(f"memoryfs: no box is named {each} yet", err=True)
    if inherited:
        advice = "is taken at the mount; if the server lacks it, unmount and mount with it set"
        click.echo(f"memoryfs: the value of {', '.join(inherited)} {advice}", err=True)
    click.echo(f"set the wake of {name}")


def _clear(name: str) -> None:
    with _editing() as (table, _):
        if not _empty_entries(table, name):
            raise click.ClickException(f"{name} has no wake of its own; see `memoryfs wake --list`")
    click.echo(f"cleared the wake of {name}")


def _list(only: str, as_json: bool) -> None:
    for key, entry in Settings.load(Home(home()).config).wake.items():
        if only not in ("", name := _current(key)):
            continue
        try:
            Wake.parse(entry)
        except ValueError as error:
            click.echo(f"memoryfs: the wake of {key} in config.toml is ignored: {error}", err=True)
            continue
        words = [name]
        for option, value in entry.items():
            text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
            for each in value if option.lower() == "env" else [text]:
                words += [f"--{option.lower().replace('_', '-')}", each]
        click.echo(json.dumps({"box": name} | entry, default=str) if as_json else shlex.join(words))


def _fire(name: str) -> None:
    ticket = os.urandom(8).hex()
    while launcher.status(mount_point()):
        if fault := server().request("fire", name, ticket):
            raise click.ClickException(f"the wake of {name} failed: {fault}")
        if fault is not None:
            click.echo(f"woke {name}")
            return
        time.sleep(_POLL_SECONDS)
    raise CannotLook(f"nothing is mounted at {mount_point()}; run `memoryfs mount`")


def _empty_entries(table: Any, name: str) -> bool:
    """Empty the wake entries of a box, and say whether it had any.

    Deleting a whole table would also delete the comments above the next one.
    """
    keys = [key for key in table if _current(key) == name]
    for key in keys:
        if isinstance(table[key], Table):
            for option in list(table[key]):
                del table[key][option]
        else:
            del table[key]
    return bool(keys)


@contextmanager
def _editing() -> Iterator[tuple[Any, bool]]:
    """Lock config.toml, yield its wake table and whether that uses dotted keys, then save it."""
    place = Home(home())
    place.prepare()
    with open(f"{place.state}/config.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        Settings.load(place.config)  # The server would ignore a change to a file with a fault.
        path = Path(place.config)
        document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
        key = next((key for key in document if key.lower() == "wake"), "wake")
        is_dotted = any(each and each.is_dotted() and each.key == key for each, _ in document.body)
        yield document.setdefault(key, tomlkit.table(is_super_table=True)), is_dotted
        replace(path, _empty_header.sub("", tomlkit.dumps(document).rstrip() + "\n").encode())
