"""The tree under the programs that people really use, each of which has habits of its own."""

import os
import pwd
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import until
from tests.support.tools import (
    bodies,
    cat,
    ctl,
    drafts,
    given,
    held,
    ls,
    name_of,
    needs,
    output,
    reader,
    ring,
    status,
)

FIRST_STEPS = """
memoryfs mount; cd ~/.memoryfs/mnt; mkdir alice bob
cat bob/doorbell &                          # blocks until bob has mail
echo "the build is red" > alice/outbox/bob  # sends, and the cat above returns
cat bob/next                                # prints it and marks it read
"""

PYTHON = (sys.executable, "-S", "-c")
COREUTILS = [
    pytest.param("", id="system"),
    pytest.param("busybox", marks=needs("busybox")),
    pytest.param("coreutils", id="uutils", marks=needs("coreutils")),
]
# Each prints the file that it is given. Some use splice or sendfile, some trust the size.
READERS = {
    "cat": ("cat",),
    "head": ("head", "-n", "1000"),
    "tail": ("tail", "-n", "1000"),
    "bash-read": ("bash", "-c", 'while IFS= read -r line; do echo "$line"; done < "$0"'),
    "dash-redirect": ("dash", "-c", 'exec cat < "$0"'),
    "busybox": ("busybox", "cat"),
    "busybox-tail": ("busybox", "tail", "-n", "1000"),
    "uutils": ("coreutils", "cat"),
    "uutils-head": ("coreutils", "head", "-n", "1000"),
    "cat-to-file": ("sh", "-c", 'cat "$0" > c; cat c'),
    "cp": ("sh", "-c", 'cp -f "$0" c; cat c'),
    "zsh": ("zsh", "-c", "text=$(<$0); [[ -z $text ]] || print -r -- $text"),
    "python": (*PYTHON, "import sys; print(open(sys.argv[1]).read(), end='')"),
    "sendfile": (
        *PYTHON,
        "import shutil, sys; shutil.copyfile(sys.argv[1], 'c'); print(open('c').read(), end='')",
    ),
    "node": ("node", "-e", "process.stdout.write(fs.readFileSync(process.argv[1]))"),
    "node-async": ("node", "-e", "fs.readFile(process.argv[1], (_, d) => process.stdout.write(d))"),
}


def check_first_steps(done):
    assert done.returncode == 0, done.stderr
    assert "1 unread for bob" in done.stdout
    assert "\n\nthe build is red\n" in done.stdout


# Typed by hand, the lines are far enough apart for the reader to be waiting. A script must wait.
def paced(script):
    return script.replace("cat bob/next", "wait; cat bob/next")


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_the_first_steps(fs, shell):
    fs.sh("rmdir alice bob")
    fs.unmount()
    check_first_steps(fs.run(shell, "-ec", paced(FIRST_STEPS), env={"MEMORYFS_HOME": None}))
    assert held(fs, "bob/unread") == []


@needs("unshare", "setpriv")
@pytest.mark.skipif(os.geteuid() != 0, reason="all the other tests ran as an ordinary user")
def test_the_first_steps_as_an_ordinary_user(fs):
    fs.unmount()
    nobody = pwd.getpwnam("nobody")
    home = fs.scratch / "nobody"
    home.mkdir()
    os.chown(home, nobody.pw_uid, nobody.pw_gid)
    fs.scratch.chmod(0o755)

    # In a private mount namespace the user gets a FUSE device of its own, and a way to this
    # Python and this checkout even where they lie under a folder that only root may enter.
    steps = ["mkdir dev", "mount -t tmpfs none dev", "mknod -m 666 dev/fuse c 10 229"]
    steps.append("mount --bind dev/fuse /dev/fuse")
    needed = sorted(
        {Path(p).resolve() for p in (sys.base_prefix, sys.prefix, f"{__file__}/../../..")}
    )
    closed = {up for path in needed for up in path.parents if not up.stat().st_mode & 0o001}
    steps += [f"mkdir {n}; mount --bind '{path}' {n}" for n, path in enumerate(needed)]
    steps += [
        f"mkdir -p '{path}'; mount -t tmpfs -o mode=755 none '{path}'" for path in sorted(closed)
    ]
    steps += [f"mkdir -p '{path}'; mount --bind {n} '{path}'" for n, path in enumerate(needed)]
    script = f"trap 'cd /; memoryfs unmount' EXIT{paced(FIRST_STEPS)}"
    script += "rm bob/inbox/* </dev/null; ls bob/archive/*.eml; test -O bob/archive/*.eml"
    user = f"--reuid {nobody.pw_uid} --regid {nobody.pw_gid} --clear-groups"
    steps.append(f"cd nobody; setpriv {user} bash -ec {shlex.quote(script)}")
    env = {"HOME": home, "MEMORYFS_HOME": None, "USER": "nobody", "LOGNAME": "nobody"}
    check_first_steps(fs.run("unshare", "--mount", "sh", "-ec", "\n".join(steps), env=env))


@pytest.mark.parametrize(
    "command", [pytest.param(argv, id=name, marks=needs(argv[0])) for name, argv in READERS.items()]
)
def test_every_reader_sees_every_generated_file_whole(fs, command):
    def read(path):
        done = fs.run(*command, fs / path)
        assert (done.returncode, done.stderr) == (0, ""), path
        return done.stdout

    def wait_for(path, target):
        process = reader(fs, path, command)
        id = fs.send("alice", target, text)
        return id, output(process)

    text = "Subject: s\n\n" + "żółć " * 300 + "\n"
    _, line = wait_for("bob/doorbell", "bob")
    assert line == f"1 unread for bob: cat {fs / 'bob/next'}\n"
    assert read("bob/next") == cat(fs, "bob/last") != ""
    question = fs.send("bob", "alice", "Expect: reply\n\nwell?")
    for path, target in (("bob/take", "bob"), (f"bob/by-id/{question}/answer", f"re:{question}")):
        id, shown = wait_for(path, target)
        assert shown.startswith(f"mail: {id}")
        assert shown.endswith(f"żółć \n--- end {id} ---\n")
    assert held(fs, "bob/unread") == []
    assert read("bob/next") == ""

    fs.sh("echo frobnicate > bob/ctl", check=False)
    cat(fs, "alice/next")
    names = ["who", "status", "events", "errors", "last", "inbox/.list", "inbox/.json"]
    names += [f"inbox/{name_of(fs, 'bob', id)}", f"by-id/{id}/raw", f"by-id/{question}/receipts"]
    for name in names:
        assert read(f"bob/{name}") == cat(fs, f"bob/{name}") != "", name


@pytest.mark.parametrize("prefix", COREUTILS)
def test_coreutils(fs, prefix):
    source = fs.scratch / "text"
    source.write_text("from a file\n")
    senders = [
        f"cp {source} outbox/bob",
        f"cp -p {source} outbox/bob",
        f"cp -n {source} outbox/bob",
        f"cp -u {source} outbox/bob",
        f"cat {source} > outbox/bob",
        f"tee -a outbox/bob < {source}",
        f"dd if={source} of=outbox/bob bs=3 conv=fsync",
        f"cp {source} drafts/x; {prefix} mv drafts/x outbox/bob",
        f"cp {source} {source}2; {prefix} mv {source}2 outbox/bob",
    ]
    if prefix != "busybox":  # Debian builds it without `install`.
        senders.append(f"install -m 644 {source} outbox/bob")
    for count, command in enumerate(senders, 1):
        fs.sh(f"set -e; cd alice; {prefix} {command}")
        assert bodies(fs, "bob") == ["from a file\n"] * count, command
    assert drafts(fs, "alice") == []

    a, b, c, d, *_ = names = ls(fs, "bob/inbox")
    assert fs.sh(f"{prefix} ls bob/inbox").split() == names
    assert fs.sh(f"{prefix} head -n 2 bob/inbox/.list | {prefix} wc -l").strip() == "2"
    # Without -f, uutils asks about every file whose mode says read-only.
    marks = [f"rm -f unread/{a}", f"mv inbox/{b} archive/", "mkdir by-tag/t"]
    marks += [f"ln inbox/{c} by-tag/t/", f"mv inbox/{d} by-tag/t/"]
    marks.append("mkdir ../dave")
    fs.sh("set -e; cd bob; " + "; ".join(f"{prefix} {command}" for command in marks))
    assert (ls(fs, "bob/archive"), ls(fs, "bob/by-tag/t")) == ([b, d], [c, d])
    assert ls(fs, "bob/unread") == [c, *names[4:]]

    # Those that splice wait in a state in which only the server can let them go.
    for name in ("doorbell", "take"):
        process = reader(fs, f"carol/{name}", (*prefix.split(), "cat"))
        process.terminate()
        assert process.wait(10)
    for n in range(300):
        fs.send("alice", "carol", f"job {n}")
    assert fs.sh(f"{prefix} cat carol/inbox/.json | cat") == cat(fs, "carol/inbox/.json")


@pytest.mark.parametrize(
    "shell", ["bash", "dash", pytest.param("busybox sh", marks=needs("busybox"))]
)
def test_a_redirect_is_one_message_however_many_children_write(fs, shell):
    script = """cd alice
        { echo one; /bin/echo two; (echo three); } > outbox/bob
        echo appended >> outbox/bob; echo again >> outbox/bob
        cat > outbox/bob <<END\nhere\nEND
        exec 3<> outbox/bob; echo certain >&3; read id <&3; echo $id"""
    id = fs.sh(script, shell).strip()
    assert bodies(fs, "bob") == [
        "one\ntwo\nthree\n",
        "appended\n",
        "again\n",
        "here\n",
        "certain\n",
    ]
    assert held(fs, "bob/inbox")[-1] == id

    # The shell opens the file and its child does the reading.
    script = "cat < carol/doorbell; echo $?"
    process = fs.spawn(*shell.split(), "-c", script, cwd=fs.mnt)
    until(lambda: status(fs, "carol")["listening"])
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    os.kill(int(until(children.read_text)), 15)
    process.wait(10)


@needs("coreutils", "busybox")
def test_many_readers_that_splice(fs):
    pipes = {"stdout": subprocess.PIPE}
    commands = [(program, "cat", fs / "bob/doorbell") for program in ("coreutils", "busybox")]
    readers = [fs.spawn(*command, **pipes) for command in commands * 50]
    until(lambda: status(fs, "bob")["listening"] == len(readers), 30)
    (fs / "alice/outbox/carol").write_text("a close is not held up behind them")
    until(lambda: held(fs, "carol/inbox"))
    fs.send("alice", "bob", "hello")
    assert all(b"1 unread" in process.communicate(timeout=20)[0] for process in readers)


@needs("rsync", "node")
def test_copiers_send_exactly_once(fs):
    source = fs.scratch / "text"
    source.write_text("from a file\n")
    paths = (source, fs / "alice/outbox/bob")
    python = "import shutil, sys; shutil.{}(*sys.argv[1:])"
    commands = [
        ("rsync", "-a"),
        ("rsync", "-a"),
        ("rsync", "--inplace"),
        (*PYTHON, python.format("copy")),
        (*PYTHON, python.format("copy2")),
        ("node", "-e", "fs.copyFileSync(...process.argv.slice(1))"),
        ("node", "-e", "[, a, b] = process.argv; fs.promises.writeFile(b, fs.readFileSync(a))"),
    ]
    for count, command in enumerate(commands, 1):
        done = fs.run(*command, *paths)
        assert (done.returncode, done.stderr) == (0, ""), command
        assert bodies(fs, "bob") == ["from a file\n"] * count, command
    assert ls(fs, "alice/outbox") == drafts(fs, "alice") == []


@needs("vim")
def test_vim(fs):
    def vim(path, *commands):
        options = [word for command in commands for word in ("-c", command)]
        done = fs.run("vim", "-u", "NONE", "-i", "NONE", "-N", "-es", *options, fs / path)
        assert done.returncode == 0, done.stdout

    swap = "set updatecount=1"
    vim("alice/drafts/plan", swap, "normal ione", "w", "normal otwo", "w", "normal othree", "wq")
    assert (drafts(fs, "alice"), held(fs, "bob/inbox")) == ([b"one\ntwo\nthree\n"], [])
    fs.sh("mv alice/drafts/plan alice/outbox/bob")
    vim("alice/outbox/bob", swap, "normal istraight out", "wq")
    assert bodies(fs, "bob") == ["one\ntwo\nthree\n", "straight out\n"]
    assert ls(fs, "alice/outbox") == drafts(fs, "alice") == []
    vim(f"bob/inbox/{ls(fs, 'bob/inbox')[0]}", swap, "/three", "q")
    assert len(held(fs, "bob/unread")) == 2


@needs("rg", "rsync", "busybox")
def test_looking_changes_nothing(fs):
    ids = [fs.send("alice", "bob", f"Tags: ci\nExpect: reply\n\nneedle {n}\n") for n in range(3)]
    ctl(fs, "bob", f"archive {ids.pop()}")
    fs.sh("touch bob/members/carol; echo plan > bob/drafts/plan")
    events = cat(fs, "bob/events")
    out = fs.scratch
    for command in (
        "ls -laR .",
        "du -a .",
        "find . -type f -exec cat {} +",
        "grep -r needle .",
        "rg --hidden needle .",
        "busybox grep -r needle bob/inbox",  # It follows links, so a doorbell would hold it.
        f"tar cf {out}/mail.tar .",
        f"cp -r . {out}/cp",
        f"rsync -a . {out}/rsync",
    ):
        done = fs.run("sh", "-c", command, cwd=fs.mnt, timeout=20)
        assert (done.returncode, done.stderr) == (0, ""), command
        if "needle" in command:
            assert all(f"bob/inbox/{name}:needle" in done.stdout for name in ls(fs, "bob/inbox"))

    assert "link to" not in fs.sh(f"mkdir {out}/tar; tar xvvf {out}/mail.tar -C {out}/tar")
    name = name_of(fs, "bob", ids[0])
    for copy in ("tar", "cp", "rsync"):
        for path in (f"bob/unread/{name}", "bob/status", "README"):
            assert (out / copy / path).read_text() == cat(fs, path), (copy, path)
    assert (cat(fs, "bob/events"), cat(fs, "bob/errors")) == (events, "")
    assert ring(fs, "bob")
    assert given(cat(fs, "bob/next")) == ids


def test_rm_does_not_ask_about_read_only_messages(fs):
    fs.send("alice", "bob", "hello")
    (name,) = ls(fs, "bob/inbox")
    assert os.access(fs / "bob/inbox" / name, os.W_OK)
    assert fs.sh(f"rm ---presume-input-tty bob/inbox/{name} 2>&1", input="") == ""
    assert ls(fs, "bob/archive") == [name]
