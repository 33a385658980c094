import json
import shlex
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
from click.testing import CliRunner

from memoryfs_cli.admin.allow_rules import HARMLESS_VERBS
from memoryfs_cli.admin.clients import SETUPS
from memoryfs_cli.admin.install_hook import install_hook, uninstall_hook
from tests.cli.users import script
from tests.harness import BIN

PLUGIN = Path(__file__).parents[2] / "plugin"
THEIRS = {"type": "command", "command": "notify-send done"}
SETTINGS = {
    "model": "é 🐛",
    "sandbox": {},
    "permissions": {"allow": ["Bash(message who *)"], "deny": ["Read(.env)"]},
    "hooks": {"Stop": [{"hooks": [THEIRS]}]},
}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    home = tmp_path / "it's home"
    (home / ".claude").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    # Stand-ins that start faster than the commands, and answer `--version` as they do.
    for name in HARMLESS_VERBS:
        script(tmp_path / "bin" / name, f"echo '{name}, version {version('memoryfs')}'")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    folders = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME", "GEMINI_CLI_HOME")
    for name in ("MEMORYFS_HOME", "MEMORYFS_MOUNT", "MEMORYFS_DIR", "XDG_CONFIG_HOME", *folders):
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.fixture
def settings(home):
    return home / ".claude/settings.json"


def run(command, *arguments, status=0):
    result = CliRunner().invoke(command, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def files(home):
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}


def test_it_adds_the_plugins_hooks_and_shows_the_rules(home, settings):
    settings.write_text(json.dumps(SETTINGS))

    output = run(install_hook)

    now = json.loads(settings.read_text())
    assert (
        now["hooks"].keys() == json.loads((PLUGIN / "hooks/hooks.json").read_text())["hooks"].keys()
    )
    theirs, ours, _ = now["hooks"]["Stop"]
    script, event = shlex.split(ours["hooks"][0]["command"])
    assert (theirs, event) == ({"hooks": [THEIRS]}, "Stop")
    assert Path(script).read_bytes() == (PLUGIN / "hooks/hook.sh").read_bytes()
    assert (now["model"], now["permissions"]["deny"]) == (SETTINGS["model"], ["Read(.env)"])
    assert f"Edit(/{home}/.memoryfs/mnt/**)" in now["permissions"]["allow"]
    assert all(rule in output for rule in now["permissions"]["allow"])
    assert now["sandbox"] == {"filesystem": {"allowWrite": [f"{home}/.memoryfs/mnt"]}}


def test_every_verb_is_allowed_but_those_that_run_programs():
    from memoryfs_cli import memory, message
    from memoryfs_cli.pager import verbs

    groups = {"message": message.main, "memory": memory.main, "pager": verbs.pager}
    left_out = {
        f"{name} {verb}"
        for name, group in groups.items()
        for verb in set(group.list_commands(None)) ^ set(HARMLESS_VERBS[name].split()[:-1])
    }
    assert left_out == {"message loop", "memory edit", "memory adopt"}


@pytest.mark.parametrize("client", [*SETUPS, "all"])
def test_twice_changes_nothing_and_uninstalling_leaves_nothing(home, client):
    run(install_hook, "--client", client)
    once = files(home)
    assert "already has" in run(install_hook, "--client", client)
    assert once == files(home) != {}

    run(uninstall_hook, "--client", client)

    assert files(home) == {}
    assert "nothing to remove" in run(uninstall_hook, "--client", client)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_uninstalling_gives_back_the_very_bytes(home, settings, encoding):
    settings.write_text(json.dumps(SETTINGS, indent="\t"), encoding, newline="\r\n")
    before = files(home)

    run(install_hook)
    run(uninstall_hook)

    assert files(home) == before


def test_an_empty_file_stays(settings):
    settings.touch()

    run(install_hook)
    run(uninstall_hook)

    assert settings.read_bytes() == b""


def test_uninstalling_keeps_what_was_changed_meanwhile(settings):
    settings.write_text(json.dumps(SETTINGS))
    run(install_hook)
    changed = json.loads(settings.read_text()) | {"theme": "dark"}
    changed["hooks"]["SessionEnd"][0]["hooks"].append(THEIRS)
    settings.write_text(json.dumps(changed))

    run(uninstall_hook)

    hooks = SETTINGS["hooks"] | {"SessionEnd": [{"hooks": [THEIRS]}]}
    assert json.loads(settings.read_text()) == SETTINGS | {"theme": "dark", "hooks": hooks}


def test_with_the_plugin_only_the_rules_are_left(settings):
    run(install_hook)
    plugin = {"enabledPlugins": {"memoryfs@memoryfs": True}}
    settings.write_text(json.dumps(json.loads(settings.read_text()) | plugin))

    run(install_hook)

    assert "hook.sh" not in settings.read_text()
    assert "Bash(message send *)" in settings.read_text()
    run(uninstall_hook)
    assert json.loads(settings.read_text()) == plugin


@pytest.mark.parametrize(
    "content",
    [b"{", b"[]", b'{"a": 1,}', b"{} /* mine", b'{"\xe9": 1}', b'{"hooks": []}'],
)
def test_a_file_that_cannot_be_used_is_left_untouched(home, settings, content):
    settings.write_bytes(content)

    assert str(settings) in run(install_hook, status=1)
    assert files(home) == {settings: content}


def test_one_broken_file_keeps_the_other_untouched_too(home):
    (home / ".cursor").mkdir()
    (home / ".cursor/sandbox.json").write_text("{")

    assert "sandbox.json" in run(install_hook, "--client", "cursor", status=1)
    assert len(files(home)) == 1


def test_a_linked_file_stays_linked_and_keeps_its_mode(home, settings):
    target = home / "dotfiles.json"
    target.write_text("{}")
    target.chmod(0o640)
    settings.symlink_to(target)

    run(install_hook)

    assert settings.is_symlink()
    assert "hook.sh" in target.read_text()
    assert target.stat().st_mode & 0o777 == 0o640


def test_codex_gets_rules_for_the_verbs_and_a_word_on_trust(home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(home))

    output = run(install_hook, "--client", "codex")

    rules = (home / "rules/memoryfs.rules").read_text()
    assert rules.startswith('prefix_rule(pattern=["message", ["send", ')
    assert f"wrote {home}/rules/memoryfs.rules" in output
    assert "trusted them in /hooks" in output


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_name_that_runs_another_program_loses_its_rules(home, tmp_path, monkeypatch, client):
    rules = (
        home / {"claude": ".claude/settings.json", "codex": ".codex/rules/memoryfs.rules"}[client]
    )
    monkeypatch.setenv("PATH", str(BIN))
    run(install_hook, "--client", client)
    assert "pager" in rules.read_text()
    less = script(tmp_path / "system/pager", "echo less 590")
    monkeypatch.setenv("PATH", f"{less.parent}:{BIN}")

    assert f"No rule allows `pager`, since that is {less}" in run(install_hook, "--client", client)

    assert "pager" not in rules.read_text()
    assert "message" in rules.read_text()


def test_uninstalling_removes_the_rules_of_a_name_that_has_changed_hands(settings, tmp_path):
    settings.write_text(json.dumps({"permissions": {"allow": ["Bash(pager status *)"]}}))
    before = settings.read_bytes()
    run(install_hook)
    script(tmp_path / "bin/pager", "echo less 590")

    run(uninstall_hook)

    assert settings.read_bytes() == before


def test_all_connects_the_clients_that_are_there_although_one_fails(home, tmp_path, settings):
    script(tmp_path / "bin/gemini", "exit 1")
    (home / ".codex").mkdir()
    (home / ".codex/hooks.json").write_text("{")
    before = files(home)

    output = run(install_hook, "--client", "all", status=1)

    assert f"codex: cannot use {home}/.codex/hooks.json" in output
    assert "Not found: copilot, cursor, opencode." in output
    assert "hook.sh" in (home / ".gemini/settings.json").read_text()
    now = json.loads(settings.read_text())
    assert now["enabledPlugins"] == {"memoryfs@memoryfs": True} and "hooks" not in now
    copy = Path(now["extraKnownMarketplaces"]["memoryfs"]["source"]["path"])
    assert f"wrote {copy}\n" in output
    assert sorted(files(copy / "plugin").values()) == sorted(files(PLUGIN).values())
    assert (copy / "plugin/hooks/hook.sh").stat().st_mode & 0o100
    run(uninstall_hook, "--client", "all", status=1)
    assert files(home) == before


def test_all_says_so_if_there_is_no_client(home):
    (home / ".claude").rmdir()

    assert "none of claude, codex" in run(install_hook, "--client", "all", status=1)


def test_the_plugin_replaces_the_hooks_and_is_kept_up_to_date(home, settings):
    run(install_hook)
    run(install_hook, "--plugin")
    assert "hook.sh" not in settings.read_text()
    installed = files(home)
    plugin = home / ".claude/memoryfs-plugin/plugin"
    (plugin / "hooks/hook.sh").rename(plugin / "dropped-since")
    assert len(list(SETUPS["claude"]().faults())) == 1

    run(install_hook)

    assert files(home) == installed


@pytest.mark.parametrize("enabled", [True, False])
def test_a_plugin_that_the_user_manages_is_left_alone(home, settings, enabled):
    settings.write_text(json.dumps({"enabledPlugins": {"memoryfs@memoryfs": enabled}}))

    run(install_hook, "--client", "all")

    now = json.loads(settings.read_text())
    assert now["enabledPlugins"] == {"memoryfs@memoryfs": enabled}
    assert "extraKnownMarketplaces" not in now and ("hooks" in now) != enabled
    assert ("plugin stays" in run(uninstall_hook)) == enabled


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_comments_survive_also_those_written_meanwhile(home, newline):
    file = home / ".gemini/settings.json"
    file.parent.mkdir()
    text = '// top\n{\n\t"url": "http://x", /* why */\n\t"ui": {"a": 1} // last\n}\n'
    file.write_text(text, "utf-8-sig", newline=newline)

    run(install_hook, "--client", "gemini")

    assert file.read_text().startswith(text.replace("} // last\n}\n", '}, // last\n\t"hooks'))
    assert file.read_bytes().count(newline.encode()) == file.read_bytes().count(b"\n")
    file.write_text(file.read_text() + "// new\n", newline=newline)
    run(uninstall_hook, "--client", "gemini")
    assert file.read_bytes().decode() == f"{text}// new\n".replace("\n", newline)


@pytest.mark.parametrize(
    ("content", "cause"), [("// mine\n{}", "has comments"), ('{"disableAllHooks": true}', "off")]
)
def test_what_keeps_claude_code_from_running_hooks_is_named(settings, content, cause):
    settings.write_text(content)

    assert cause in run(install_hook, status=1)
    run(uninstall_hook)
    assert settings.read_text() == content


def test_opencode_may_have_trailing_commas(home):
    file = home / ".config/opencode/opencode.json"
    file.parent.mkdir(parents=True)
    file.write_text('{\n  "theme": "x", // mine\n}\n')

    run(install_hook, "--client", "opencode")

    assert file.read_text().startswith('{\n  "theme": "x", // mine\n  "permission": {')


def test_the_rules_for_a_former_mount_go(home, tmp_path, monkeypatch):
    for name in SETUPS:
        script(tmp_path / "bin" / name, "exit 1")
    for variable, folder in ("MEMORYFS_MOUNT", b"/former"), ("MEMORYFS_DIR", b"/one-box"):
        with monkeypatch.context() as changed:
            changed.setenv(variable, folder.decode())
            run(install_hook, "--client", "all")
        assert sum(folder in content for content in files(home).values()) == 6
    assert not any(b"/former" in content for content in files(home).values())

    run(uninstall_hook, "--client", "all")

    assert files(home) == {}


def test_the_plugin_names_only_commands_that_exist():
    (monitor,) = json.loads((PLUGIN / "monitors/monitors.json").read_text())
    (server,) = json.loads((PLUGIN / ".mcp.json").read_text())["mcpServers"].values()
    scripts = tomllib.loads((PLUGIN.parent / "pyproject.toml").read_text())["project"]["scripts"]

    assert {monitor["command"].split()[0], server["command"]} <= scripts.keys()
    assert monitor.keys() == {"name", "command", "description"}
