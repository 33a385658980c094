"""Which folders are one project, with real git."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from memoryfs.boxes.migrations import _FORMAT_1
from memoryfs_cli.admin.repository import remote_name
from tests.support.agent import Agent, members, status

FUNCTIONS = """set -e
export GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL}=a
commit() { git -C $1 commit -q --allow-empty -m $(</proc/sys/kernel/random/uuid); }
new() { git init -q $1; commit $1; commit $1; }
clone() { git clone -q "${@:4}" file://$PWD/$1 $2; git -C $2 remote set-url origin $3; }
"""


def shell(fs, script):
    done = fs.run("bash", "-c", FUNCTIONS + script)
    assert done.returncode == 0, done.stderr


def project(fs, folder):
    (name,) = status(fs, Agent(fs, folder).start().box)["member_of"]
    return name


def test_a_repository_stays_one_project(fs):
    shell(fs, "git init -q shop")
    assert project(fs, "shop") == "shop"
    shell(fs, "mv shop store; commit store; commit store")
    assert project(fs, "store") == "shop"
    shell(fs, "git clone -q --depth 1 file://$PWD/store local")
    assert project(fs, "local") == "shop"
    shell(fs, "git -C store remote add origin https://me:hunter2@example.org/acme/shop.git")
    assert project(fs, "store") == "shop"
    shell(fs, "clone store shallow git@example.org:acme/shop --depth 1")
    assert project(fs, "shallow") == "shop"
    assert project(fs, "empty") == "empty"
    shell(fs, "clone store empty ssh://example.org/acme/shop")
    assert project(fs, "empty") == "shop"
    shell(fs, "git -C store remote set-url origin https://example.org/acme/renamed")
    assert project(fs, "store") == "shop"

    fs.unmount()
    state = b"".join(path.read_bytes() for path in (fs.home / "state").glob("state.db*"))
    assert b"acme/shop" in state and b"hunter2" not in state
    shell(fs, "cp -r store restored; rm -rf store .memoryfs/cache")
    fs.mount()
    assert project(fs, "restored") == "shop"


def test_other_repositories_are_other_projects(fs):
    shell(fs, "new shop; new other/shop; new template")
    found = [project(fs, "shop"), project(fs, "other/shop")]
    shell(fs, "rm -rf shop; new shop; rm -rf other/shop")
    found += [project(fs, "shop"), project(fs, "other/shop")]
    shell(fs, "clone template a example.org:a; clone template b example.org:b")
    found += [project(fs, "a"), project(fs, "b")]
    shell(fs, "clone template c example.org:a")
    assert project(fs, "c") == "a"
    shell(fs, "git -C c remote set-url origin example.org:c")
    found.append(project(fs, "c"))

    assert len(set(found)) == len(found)
    assert project(fs, "other/shop") == found[3]  # It is no repository now.


def test_an_empty_notebook_names_a_like_project_and_link_joins_it(fs):
    shell(fs, "new shop; new new/shop; new unlike")
    first = Agent(fs, "shop").start()
    (fs / "shop/memory/db.md").write_text("sqlite")
    second = Agent(fs, "new/shop").start()
    (former,) = status(fs, second.box)["member_of"]
    assert "memoryfs project link shop" in second.briefing
    assert "project link" not in Agent(fs, "unlike").start().briefing

    refused = fs.run("memoryfs", "project", "link", "alice", cwd=second.folder)
    assert refused.returncode == 1 and "alice is no project" in refused.stderr
    assert former in fs.run("memoryfs", "project", "link", "shop", cwd=second.folder).stdout

    assert (members(fs, "shop"), members(fs, former)) == ({first.box, second.box}, set())
    assert fs.run("memory", "--project", "cat", "db.md", env=second.env).stdout == "sqlite"
    shell(fs, "git -C new/shop remote add origin example.org:elsewhere")
    assert project(fs, "new/shop") == "shop"
    assert "* shop " in fs.run("memoryfs", "project", cwd=second.folder).stdout
    record = json.loads(fs.run("memoryfs", "project", "--json").stdout.splitlines()[0])
    assert (record["notes"], record["folders"]) == (1, [str(second.folder), str(first.folder)])


def test_a_project_of_store_format_1_keeps_its_notes_and_can_then_move(fs):
    (fs / "alice/memory/db.md").write_text("sqlite")
    fs.unmount()
    shutil.rmtree(fs.home / "cache")
    for path in (fs.home / "state").glob("state.db*"):
        path.unlink()
    with closing(sqlite3.connect(fs.home / "state/state.db")) as old, old:
        old.executescript(_FORMAT_1)
        old.execute("INSERT INTO boxes VALUES (1, 'alice')")
        old.execute("INSERT INTO properties VALUES (1, 'project', ?)", [f"{fs.scratch}/shop"])
        row = "INSERT INTO sessions VALUES ('old', 0, 0, 'claude', 'shop-1', ?, '', '{}', 0)"
        old.execute(row, [f"{fs.scratch}/shop"])
    (fs.home / "format").write_text("1\n")
    fs.mount()
    shell(fs, "new shop")

    Agent(fs, "elsewhere", id="old").start("SessionStart resume")
    assert members(fs, "alice") == {"shop-1"}
    assert project(fs, "shop") == "alice"
    shell(fs, "mv shop moved")
    assert "db.md" in Agent(fs, "moved").start().briefing


@pytest.mark.parametrize(
    "url",
    [
        "https://example.org/acme/shop",
        "https://me:p@ss/w#rd@Example.org:8443/Acme/shop.git/",
        "https://example.org/acme/shop.git?token=secret",
        "ssh://git@ssh.example.org:443/acme/shop.git",
        "git@example.org:acme/shop.git",
        "example.org:/acme/shop",
    ],
)
def test_a_remote_is_its_host_and_path(url):
    assert remote_name(url) == "example.org/acme/shop"
