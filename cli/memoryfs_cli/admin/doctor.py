"""`memoryfs doctor`."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import click

from memoryfs.base.home import Home
from memoryfs.base.names import OPERATOR, login_box_name
from memoryfs.base.refusal import Refusal
from memoryfs.base.settings import Settings
from memoryfs.base.text import one_line
from memoryfs.daemon import probe, strays

from ..client import MailError, Mount
from ..client.places import home, mount_point
from ..common.display import emit, emit_json, paint
from ..common.options import json_option
from . import model, repository, requirements, server, trial
from .adoption import Adoption
from .allow_rules import is_ours
from .clients import SETUPS, Setup

Findings = Iterator[tuple[str, str]]
"""Each is a verdict and a text. The text of a failure ends with its fix."""

OK = "ok"
NOTE = "note"
FAIL = "FAIL"
_STYLES = {OK: "green", NOTE: "yellow", FAIL: "red"}
_COMMANDS = ("memoryfs", "message", "pager", "memory")
_FEATURES = ("briefing", "mail", "hints", "halt", "reservations", "idle wake")
_MOST_FAULTS = 20
_STORE_FIXES = {
    "state.db:": "unmount, and restore state/state.db from a backup; the mail is not in it",
    "is stuck": "make room on the disk, then run `memoryfs unmount && memoryfs mount`",
    "is gone": "put it back, or run `memoryfs detach` with the box's name",
    "has changed": "restore that file from a backup, or remove it with `memoryfs purge ID`",
}


@click.command(epilog="Example: memoryfs doctor")
@json_option
def doctor(as_json: bool) -> None:
    """Check the installation, and say how to fix faults.

    Checks FUSE, the settings, the mount, inotify, the store, the index, agents' hooks and PATH,
    and sends a message between two boxes of its own. Exits 1 if anything failed.
    """
    failures: set[str] = set()
    for name, check in _CHECKS.items():
        for verdict, text in _findings(check):
            if text in failures:
                verdict, text = NOTE, "not checked, for the same reason"
            elif verdict == FAIL:
                failures.add(text)
            if as_json:
                emit_json([{"check": name, "verdict": verdict.lower(), "text": text}])
            else:
                emit(f"{paint(verdict.ljust(4), _STYLES[verdict])}  {name:8}  {text}\n")
    sys.exit(1 if failures else 0)


def _findings(check: Callable[[], Findings]) -> Findings:
    """Run a check and turn its errors into findings, so that the other checks still run."""
    try:
        yield from check()
    except (Refusal, MailError, click.ClickException) as error:
        yield FAIL, str(error)
    except ImportError:
        yield NOTE, "not checked, since a library is missing"
    except OSError as error:
        advice = "correct that path or its permissions" if error.filename else _see_the_log()
        yield FAIL, f"{error}; {advice}"


def _see_the_log() -> str:
    return f"see {server().home.logs}/server.log"


@cache
def _status() -> dict[str, Any] | probe.NoAnswer | None:
    """Ask the server for its status, once only, so that a silent server costs one wait."""
    try:
        return server().status()
    except probe.NoAnswer as silence:
        return silence


def _asking_the_server(check: Callable[[], Findings]) -> Callable[[], Findings]:
    """Wrap a check that would hang on a silent server, so that it is skipped then."""

    def guarded() -> Findings:
        if isinstance(_status(), probe.NoAnswer):
            yield NOTE, "not checked, since the server does not answer"
        else:
            yield from check()

    return guarded


def _faults_or_ok(faults: list[str], all_well: str) -> Findings:
    """Report each fault as a failure, or `all_well` if there is none."""
    return iter([(FAIL, fault) for fault in faults] or [(OK, all_well)])


def _fuse() -> Findings:
    return _faults_or_ok(
        list(requirements.fuse_faults()), "libfuse3, fusermount3 and /dev/fuse are here"
    )


def _settings() -> Findings:
    path = server().home.config
    Settings.load(path)
    yield OK, path if os.path.exists(path) else "the defaults"


def _mount() -> Findings:
    if isinstance(found := _status(), probe.NoAnswer):
        yield FAIL, str(found)
    elif found:
        yield OK, f"{mount_point()}, served by pid {found['pid']}"
    else:
        yield FAIL, f"nothing answers at {mount_point()}; run `memoryfs mount`"
    for folder in sorted(strays.kept(server().home)):
        yield NOTE, strays.describe(folder)
    if login_box_name() != OPERATOR and os.path.isdir(server().home.box_paths(OPERATOR)[0]):
        yield NOTE, f"a box named {OPERATOR} is here, so your own address is {login_box_name()}"


def _inotify() -> Findings:
    if os.path.exists(home()):
        yield from _faults_or_ok(server().request("shortages"), "every maildir is watched")
    else:
        yield NOTE, "not tried, since there is no home yet"


def _send() -> Findings:
    if not _status():
        yield NOTE, "not tried, since nothing is mounted"
    elif fault := trial.send_fault():
        yield FAIL, f"{fault}; {_see_the_log()}"
    else:
        yield OK, "a trial message arrived, and is purged"


def _store() -> Findings:
    if not os.path.exists(home()):
        yield NOTE, f"{home()} does not exist yet; `memoryfs mount` makes it"
        return
    faults = server().request("check")
    shown = [f"{one_line(fault, 600)}; {_fix(fault)}" for fault in faults[:_MOST_FAULTS]]
    yield from _faults_or_ok(shown, f"the files in {home()} agree with the catalog")
    if len(faults) > len(shown):
        yield NOTE, f"{len(faults) - len(shown)} more faults; `memoryfs check` lists them all"


def _fix(fault: str) -> str:
    fixes = (fix for words, fix in _STORE_FIXES.items() if words in fault)
    return next(fixes, "run `memoryfs reindex`")


def _index() -> Findings:
    if faults := list(requirements.notmuch_faults()):
        yield from _faults_or_ok(faults, "")
    elif not isinstance(found := _status(), dict):
        yield NOTE, "not tried, since nothing answers"
    else:
        mount = Mount(mount_point())
        try:
            for name in mount.boxes()[:1]:
                mount.box(name).search("memoryfs", 1)
        except MailError as error:
            yield FAIL, f"a search failed ({error}); run `memoryfs reindex`"
        else:
            yield OK, f"{found['index_backlog']} messages wait to be indexed"


def _recall() -> Findings:
    if isinstance(found := _status(), dict) and found["recall"] != "meaning":
        yield NOTE, f"ranks by {found['recall']}"
    elif fault := model.fault_of(name := Settings.load(Home(home()).config).recall_model):
        yield NOTE, f"ranks by words: {fault}"
    else:
        yield OK, f"ranks by meaning, with {name}"


def _hooks() -> Findings:
    setups = [setup for make in SETUPS.values() if (setup := make()).is_present()]
    for setup in setups:
        yield from _findings(partial(_hooks_of, setup))
    if not setups:
        yield NOTE, f"none of {', '.join(SETUPS)} is installed; see `memoryfs install-hook`"


def _hooks_of(setup: Setup) -> Findings:
    """Check one client's hooks and rules: they are right if `install-hook` would change nothing."""
    fix = f"run `memoryfs install-hook --client {setup.name}`"
    if not setup.is_connected():
        yield NOTE, f"{setup.name} has no hooks, so its sessions get no mail; {fix}"
        return
    faults = [f"{fault}; {fix}" for fault in setup.faults()]
    works = ", ".join(feature for feature in _FEATURES if feature not in setup.lacks)
    limits = "".join(f"; no {feature}" for feature in setup.lacks)
    all_well = f"{setup.name} is set up for {works}{limits}"
    yield from _faults_or_ok([*faults, *setup.obstacles()], all_well)
    if setup.awaits_user():
        yield NOTE, setup.advice


def _memory() -> Findings:
    """Check Claude Code's auto-memory for the current folder, if it has any."""
    adoption = Adoption(repository.describe(os.getcwd()))
    if adoption.is_adopted:
        faults = [fault] if (fault := adoption.fault()) else []
        yield from _faults_or_ok(faults, "Claude Code's memory is the project's notebook")
    elif adoption.uncopied():
        advice = "`memory adopt` gives them history, and shares them with other clients"
        yield NOTE, f"Claude Code keeps notes of its own in {adoption.own_folder}; {advice}"


def _path() -> Findings:
    ours = os.path.dirname(os.path.abspath(sys.argv[0]))
    faults = [
        f"`{name}` is {shutil.which(name) or 'not found'}; put {ours} first on PATH"
        for name in _COMMANDS
        if not is_ours(name)
    ]
    return _faults_or_ok(faults, f"{', '.join(_COMMANDS)} are version {version('memoryfs')}")


_CHECKS = {
    "fuse": _fuse,
    "settings": _settings,
    "mount": _mount,
    "inotify": _asking_the_server(_inotify),
    "send": _asking_the_server(_send),
    "store": _asking_the_server(_store),
    "index": _index,
    "recall": _recall,
    "hooks": _asking_the_server(_hooks),  # The rules hold the mount's real path.
    "memory": _asking_the_server(_memory),
    "PATH": _path,
}
