"""The manual's examples run as written, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from tests.harness import Mount, until

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")
BETWEEN = "=== the next example ==="


@pytest.fixture
def newcomer():
    """A user who has never mounted, and who sets no variable of ours."""
    user = Mount()
    del user.env["MEMORYFS_HOME"]
    user.env["LOGNAME"] = "ann"
    try:
        yield user
        user.verify()
    finally:
        user.close()


def run_examples(user, page):
    """Run a page's `sh` blocks in one shell that stops at a failure. Returns each one's output."""
    blocks = [code for kind, code in FENCED.findall((ROOT / page).read_text()) if kind == "sh"]
    script = f"echo {BETWEEN}\n".join(blocks)
    # To a file, since a pipe would stay open in whatever an example leaves in the background.
    with (user.scratch / "output").open("w+") as output:
        done = user.run("bash", "-eo", "pipefail", "-c", script, stdout=output, stderr=output)
        output.seek(0)
        shown = output.read()
    assert done.returncode == 0, shown
    return shown.split(f"{BETWEEN}\n")


def test_the_readme(newcomer):
    with_files, with_verbs = run_examples(newcomer, "README.md")
    assert "1 unread for bob" in with_files
    assert "\n\nthe build is red\n" in with_files
    # The loop archives the question after it has replied, in the background.
    until(lambda: [mail["unread"] for mail in newcomer.records("bob/inbox")] == [False])
    assert "\nIS THE BUILD GREEN?\n" in with_verbs
    assert (newcomer / "ann/memory/habits").read_text() == "we deploy on Fridays\n"


def test_the_walkthrough(newcomer):
    outputs = run_examples(newcomer, "docs/walkthrough.md")
    _, posted, taken, lost, finished, called, answered, collected = outputs
    assert re.findall(r"(\w+) +to:team", posted) == ["held", "open", "open", "open"]
    assert bodies(taken) == ["write the schema", "rewrite the cart"]
    assert re.search(r"notice: the task \w+ is open again", lost)
    assert bodies(finished) == ["write the manual", "write the queries", "it is in schema.sql"]

    assert re.search(r"asks +w2 +may I drop", called)
    assert "team: 3 done" in called
    assert re.search(r"(?m)^w2 +halted", answered)
    assert re.search(r"(?s)From: ann \(your operator\).*no, keep it", answered)

    assert "rewritten, and the old table stays" in bodies(collected)
    assert "team/memory/cart.md" in collected
    tasks = newcomer.records("team/tasks")
    assert [(task["state"], task["holder"]) for task in reversed(tasks)] == [
        ("done", worker) for worker in ("w1", "w2", "w1", "w1")
    ]


def bodies(output):
    """The one-line bodies of the messages that were printed."""
    return re.findall(r"\n\n(.*)\n--- end", output)


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each relative link."""
    for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links(PAGES[0])}


def test_the_architecture_names_only_files_that_exist():
    named = re.findall(r"`([\w/]+\.(?:py|sh))`", (ROOT / "docs/architecture.md").read_text())
    tops = ("memoryfs", "cli/memoryfs_cli", "plugin")
    files = [str(file) for top in tops for file in (ROOT / top).rglob("*")]
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []
