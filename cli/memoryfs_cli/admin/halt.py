"""`memoryfs halt` and `resume`. They use the home alone, so the server may be down or frozen."""

import os
import sys
from collections.abc import Sequence

import click

from memoryfs.base import limits, mounts
from memoryfs.base.home import Home
from memoryfs.base.text import quoted
from memoryfs.boxes import offline
from memoryfs.sessions.clients import CLIENTS
from memoryfs.sessions.fields import Fields
from memoryfs.team.halt_marks import ALL, HaltMarks, explanation

from ..client import places
from .environment import is_in_session

names_argument = click.argument("names", nargs=-1, metavar="[NAME]...")


@click.command()
@names_argument
@click.option("--all", "everyone", is_flag=True, help="Every box, later ones included.")
@click.option("--reason", default="", metavar="TEXT", help="What the agents are told.")
def halt(names: Sequence[str], everyone: bool, reason: str) -> None:
    """Stop agents at their next tool call.

    NAME is a box, or a project with all its sessions, later ones included. Until `memoryfs resume`
    nothing wakes a halted box, and its mail is kept. This works while the server is down or frozen.

    \b
    Example:
      memoryfs halt --all --reason 'the deploy is broken'
    """
    for name in set_halts(names, everyone, reason):
        click.echo(f"halted {name}")


@click.command()
@names_argument
@click.option("--all", "everyone", is_flag=True, help="Lift every halt.")
def resume(names: Sequence[str], everyone: bool) -> None:
    """Lift a halt.

    The sessions that it stopped in mid-turn are woken. It is refused inside an agent's session.

    \b
    Example:
      memoryfs resume --all
    """
    for name in lift_halts(names, everyone):
        click.echo(f"resumed {name}")


@click.command("halt-targets", hidden=True)
@click.argument("client", type=click.Choice(list(CLIENTS)))
def halt_targets(client: str) -> None:
    """Print the targets that cover the session of the hook JSON on standard input.

    The hook asks this only about a session that the server has not seen start.
    """
    from . import repository
    from .session_start import working_folder

    home, payload = Home(places.home()), sys.stdin.buffer.read()
    id = CLIENTS[client].conversation_id(Fields.parse(payload))
    first_folder = os.getenv("CLAUDE_PROJECT_DIR") if client == "claude" else None
    checkout = repository.describe(os.path.realpath(first_folder or working_folder(payload)))
    remote = checkout.get("repository", {}).get("remote", "")
    box = offline.box_of_conversation(home, id) or os.getenv("MEMORYFS_BOX", "")
    numbers = (
        offline.box_number(home, box),
        offline.project_number(home, checkout["root"], remote),
    )
    click.echo(" ".join(str(number) for number in numbers if number))


def set_halts(names: Sequence[str], everyone: bool = False, reason: str = "") -> list[str]:
    """Halt these boxes and projects, or everyone, and return what was halted."""
    if len(reason) > limits.REASON_CHARACTERS:
        most = limits.REASON_CHARACTERS
        raise click.ClickException(f"nothing was halted; a reason has at most {most} characters")
    if advice := mounts.outdated(places.mount_point()):
        raise click.ClickException(f"nothing was halted, since {advice}")
    home = Home(places.home())
    targets = _targets(home, names, everyone)
    text = explanation(reason)
    denials = {name: client.denial(text, ends_turn=True) for name, client in CLIENTS.items()}
    for target in targets:
        HaltMarks(home).set(target, text, denials)
    return list(targets.values())


def lift_halts(names: Sequence[str], everyone: bool = False) -> list[str]:
    """Lift the halts on these boxes and projects, or every halt, and return what was resumed."""
    if is_in_session():
        raise click.ClickException("only the operator resumes; run this outside an agent's session")
    home = Home(places.home())
    marks = HaltMarks(home)
    targets, marked = _targets(home, names, everyone), marks.read().keys()
    lifted = set(marked if everyone else targets)
    for target, name in targets.items():
        _refuse_if_still_covered(home, name, marked - lifted)
        if target not in marked and not everyone and len(targets) == 1:
            raise click.ClickException(f"{name} is not halted")
    for target in lifted:
        marks.remove(target)
    return list(targets.values())


def _refuse_if_still_covered(home: Home, name: str, remaining: set[str]) -> None:
    """Refuse to resume a box that a wider halt would go on covering."""
    if ALL in remaining:
        raise click.ClickException(f"{name} is halted with all others; run `memoryfs resume --all`")
    project = offline.project_of_box(home, name)
    if project and str(offline.box_number(home, project)) in remaining:
        raise click.ClickException(
            f"{name} is halted with its project; run `memoryfs resume {project}`"
        )


def _targets(home: Home, names: Sequence[str], everyone: bool) -> dict[str, str]:
    """Return the target of each mark that is meant, with its name for the user."""
    if bool(names) == everyone:
        raise click.UsageError("Name boxes or projects, or give --all.")
    if not os.path.isdir(home.state):
        raise click.ClickException(f"{home.path} is not a memoryfs home; set MEMORYFS_HOME")
    if everyone:
        return {ALL: "every box"}
    targets = {}
    for name in names:
        if not (number := offline.box_number(home, name)):
            raise click.ClickException(
                f"nothing was changed, since no box is named {quoted(name)}; see `message who`"
            )
        targets[str(number)] = offline.current_name(home, name) or name
    return targets
