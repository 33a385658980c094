"""After `memory adopt`, the memory that Claude Code keeps by itself is the project's notebook."""

from tests.admin.test_adopt import own_folder
from tests.client.mock_api import tool

GIT = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org"]


def test_what_claude_code_remembers_lands_in_the_notebook(claude, fs):
    fs.run(*GIT, "init", "-q", cwd=claude.project)
    fs.run(*GIT, "commit", "--allow-empty", "-m", "start", cwd=claude.project)
    # The client allows these writes by itself only if that folder is its memory.
    index = own_folder(fs, claude.project) / "MEMORY.md"
    claude.ask(tool("Write", file_path=str(index), content="- ship on Fridays\n"))

    fs.run("memory", "adopt", "--yes", cwd=claude.project).check_returncode()

    notebook = fs / "web-shop/memory"
    loaded = f"Contents of {notebook}/MEMORY.md"
    note = str(notebook / "db.md")
    first, *_ = claude.ask(
        tool("Write", file_path=note, content="We use Postgres.\n"),
        tool("Edit", file_path=note, old_string="Postgres", new_string="SQLite"),
    )
    assert "ship on Fridays" in first.text.partition(loaded)[2]
    assert "We use SQLite." in (notebook / "db.md").read_text()
    assert len(list((notebook / ".history/db.md").iterdir())) == 2

    claude.project = claude.project.rename(fs.scratch / "moved")
    (fs / "web-shop").rename(fs / "store")
    later = tool("Write", file_path=str(notebook / "later.md"), content="Still here.\n")
    assert loaded in claude.ask(later)[0].text
    assert "Still here." in (fs / "store/memory/later.md").read_text()

    fs.run(*GIT, "worktree", "add", "../fix", cwd=claude.project)
    claude.project = fs.scratch / "fix"
    assert loaded in claude.ask()[0].text


def test_a_note_that_is_saved_while_nothing_is_mounted_is_not_lost(claude, fs):
    fs.expect_log("were moved to")
    fs.run("memory", "adopt", "--yes", cwd=claude.project).check_returncode()
    note = fs / "web-shop/memory/db.md"
    write = tool("Write", file_path=str(note), content="We use SQLite.\n")

    claude.ask(lambda: fs.unmount() or write)
    assert note.exists() and not fs.attached
    fs.mount()  # The hook cannot, from the user namespace in which these tests run the client.
    claude.ask()

    assert "We use SQLite." in note.read_text()
    assert len(list((fs / "web-shop/memory/.history/db.md").iterdir())) == 1
