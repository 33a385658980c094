"""`memory adopt`, on the files that Claude Code leaves. `tests/client` runs the client itself."""

import json
import re

from tests.support.agent import Agent


def own_folder(fs, repository):
    return fs.scratch / ".claude/projects" / re.sub(r"\W|_", "-", str(repository)) / "memory"


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("*.md")}


def test_adopting_overwrites_nothing_and_can_be_repeated_and_undone_after_a_move(fs):
    fs.run("git", "init", "-q", "shop")
    agent = Agent(fs).start()
    shop, notebook = agent.folder, fs / "shop/memory"
    own = own_folder(fs, shop)
    own.mkdir(parents=True)
    (own / "MEMORY.md").write_text("- [DB](db.md)\n")
    (own / "db.md").write_text("Claude's")
    (notebook / "MEMORY.md").write_text("ours")
    (notebook / "db.md").write_text("ours")
    (shop / ".claude").mkdir()
    (shop / ".claude/settings.local.json").write_text('\ufeff{"model": "opus"}\r\n')
    assert re.search("note +memory .*`memory adopt`", fs.run("memoryfs", "doctor", cwd=shop).stdout)

    fs.run("git", "add", "-f", ".claude", cwd=shop)
    assert "git tracks" in fs.run("memory", "adopt", "--yes", cwd=shop).stderr
    fs.run("git", "rm", "-r", "--cached", ".claude", cwd=shop)
    assert "inside an agent" in fs.run("memory", "adopt", "--yes", env=agent.env, cwd=shop).stderr
    unasked = fs.run("memory", "adopt", cwd=shop)
    assert unasked.returncode == 1 and "whoever holds the mount" in unasked.stderr
    assert contents(notebook) == {"MEMORY.md": "ours", "db.md": "ours"}

    assert "db-2.md" in fs.run("memory", "adopt", cwd=shop, input="y\n").stdout
    notes = {"MEMORY.md": "ours\n- [DB](db-2.md)\n", "db.md": "ours", "db-2.md": "Claude's"}
    assert contents(notebook) == notes
    settings = json.loads((shop / ".claude/settings.local.json").read_text())
    assert settings == {"model": "opus", "autoMemoryDirectory": str(notebook)}
    assert fs.run("git", "status", "--porcelain", cwd=shop).stdout == ""

    (notebook / "db-2.md").write_text("edited")
    (own / "late.md").write_text("by a session that was still running")
    assert "memory adopt" in Agent(fs).hook("SessionStart")["systemMessage"]
    fs.run("memory", "adopt", "--yes", cwd=shop).check_returncode()
    notes |= {"db-2.md": "edited", "late.md": "by a session that was still running"}
    assert contents(notebook) == notes

    moved = shop.rename(fs.scratch / "moved")
    (fs / "shop").rename(fs / "store")
    assert "systemMessage" not in Agent(fs, "moved").hook("SessionStart")
    fs.run("memory", "adopt", "--undo", cwd=moved).check_returncode()
    assert contents(own_folder(fs, moved)) == contents(fs / "store/memory") == notes
    assert [json.loads(p.read_text()) for p in (moved / ".claude").iterdir()] == [{"model": "opus"}]


def test_notes_follow_a_link_and_outlast_an_unmounted_tree(fs):
    fs.expect_log("were moved to")
    Agent(fs, "other").start()
    shop = fs.scratch / "shop"
    settings = shop / ".claude/settings.local.json"
    settings.parent.mkdir(parents=True)
    settings.write_text('{"autoMemoryDirectory": "~/mine"}')
    fs.run("memory", "adopt", "--yes", cwd=shop).check_returncode()
    fs.unmount()
    assert fs.run("memory", "adopt", "--undo", cwd=shop).returncode == 2
    (fs / "shop/memory").mkdir(parents=True)
    (fs / "shop/memory/db.md").write_text("sqlite")

    assert "saved 1 note " in Agent(fs).hook("SessionStart")["systemMessage"]
    assert not list(fs.home.glob("*stray*/*"))

    fs.run("memoryfs", "project", "link", "other", cwd=shop).check_returncode()
    assert "does not point to" in Agent(fs).hook("SessionStart")["systemMessage"]
    fs.run("memory", "adopt", "--yes", cwd=shop).check_returncode()
    assert contents(fs / "other/memory") == {"db.md": "sqlite"}
    fs.run("memory", "adopt", "--undo", cwd=shop).check_returncode()
    assert contents(fs.scratch / "mine") == {"db.md": "sqlite"}
    assert json.loads(settings.read_text()) == {"autoMemoryDirectory": "~/mine"}
