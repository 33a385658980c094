"""What holds for all three commands."""

import re

import pytest
from click.testing import CliRunner

from memoryfs_cli import memory, message
from memoryfs_cli.pager import verbs
from tests.cli.users import User
from tests.harness import Mount

PROGRAMS = [message.main, verbs.pager, memory.main]


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_every_verb_has_an_example(program):
    for verb in program.commands:
        help = CliRunner().invoke(program, [verb, "--help"]).output
        assert re.search(rf"(?s)\nExample:\n.*{program.name} {verb}", help), help


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_no_example_lets_the_shell_into_a_text(program):
    for verb in [[], *([verb] for verb in program.commands)]:
        help = CliRunner().invoke(program, [*verb, "--help"]).output
        for example in re.findall(rf"(?m)^ +(?:.*\| )?{program.name} .*", help):
            assert not re.search('["$]', re.sub("'.*?'", "", example)), example


def test_help_is_whole_and_easy_to_reach(alice, bob):
    assert "..." not in alice("memoryfs -h").partition("Commands:")[2]
    assert "'unmount'" in alice.fails(2, "memoryfs umount")
    id = bob.box.send("alice", "hello", tags=["hot", "new"])
    alice(f"message mark {id} -hot")
    assert alice.box.record(id)["tags"] == ["new"]


def test_which_box(fs, alice):
    nobody = User(fs, "", env={"LOGNAME": "Ann.O'Nym"})
    assert nobody("memory path") == f"{fs / 'ann-o-nym'}\n"
    assert nobody("memory path", env={"MEMORYFS_BOX": "Seat"}) == f"{fs / 'seat'}\n"
    assert alice("memory --box bob path") == alice("memory path --box BOB") == f"{fs / 'bob'}\n"
    assert "no box bbo" in alice.fails(1, "message inbox --box bbo")
    assert "cannot name a box" in alice.fails(1, "message send bob hi --box ../x")
    assert "made the box dave" in alice.run("message send bob hi --box dave").stderr


def test_a_box_that_stands_alone(fs, alice):
    alone = User(fs, "bob", env={"MEMORYFS_DIR": fs / "bob", "MEMORYFS_HOME": "/nonexistent"})
    alone("message send alice hello")
    alice.box.reply(alice.box.take()["id"], "welcome")
    assert "1 unread" in alone("pager listen")
    assert "welcome" in alone("message read")
    assert "MEMORYFS_DIR" in alone.fails(2, "message rename robert")
    assert "MEMORYFS_DIR" in alone.fails(2, "message inbox --box alice")
    assert "MEMORYFS_DIR" in alone.fails(2, "message inbox", env={"MEMORYFS_DIR": fs.scratch})


@pytest.mark.parametrize("end", [Mount.kill, Mount.unmount])
def test_a_mount_that_is_down_is_never_an_empty_inbox(fs, alice, end):
    end(fs)
    for line in "message inbox", "message send bob hi", "pager listen", "memory write a b":
        assert "memoryfs mount" in alice.fails(2, line)
    assert fs.attached or not list(fs.mnt.iterdir())


def test_any_script_works_in_an_ascii_locale(alice, bob):
    ascii = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    alice("message send bob 世界", env=ascii)
    bob("message loop --once -- printenv AGENT_MAIL_SUBJECT", env=ascii)
    assert "\n\n世界\n" in alice("message read", env=ascii)


def test_the_commands_import_nothing_slow(alice):
    slow = {"trio", "pyfuse3", "notmuch2", "mcp", "email", "subprocess", "pathlib"}

    def imported(line):
        errors = alice.run(line, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        return set(re.findall(r"\| +([\w.]+)$", errors, re.MULTILINE))

    baseline = imported("python -c 'import click'")
    assert "click" in baseline
    for line in "message send bob hi", "pager status", "memory ls":
        added = imported(line) - baseline
        assert not added & slow
        assert {name.split(".")[1] for name in added if name.startswith("memoryfs.")} <= {"base"}


def test_completion_knows_boxes_ids_and_notes(fs, alice, bob):
    id = bob.box.send("alice", "hello")
    (fs / "alice/memory/plan.md").write_text("x")
    in_bash = """
        for name in message pager memory; do
            eval "$(env _${name^^}_COMPLETE=bash_source $name)"
        done
        try() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=(); _$1_completion $1
                echo "${COMPREPLY[*]}"; }
        export MEMORYFS_BOX=alice
        try message send bob,c; try message reply ''; try pager sn; try memory cat pl
    """
    assert fs.sh(in_bash).splitlines() == ["bob,carol", id, "snooze", "plan.md"]
    in_zsh = """
        compdef() { : }; compadd() { print -l -- $completions }
        eval "$(_MESSAGE_COMPLETE=zsh_source message)"
        words=(message --box alice read '') CURRENT=5; _message_completion
    """
    assert fs.sh(in_zsh, shell="zsh -f").split() == [id]
