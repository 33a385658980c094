"""Two hosts, with Postfix, OpenSSH and a mount, in namespaces that reach nothing but each other."""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.harness import BIN, COMPLAINT, until

REPOSITORY = Path(__file__).parents[2]
ENV = {"PATH": f"{BIN}:/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C.UTF-8"}
PACKAGES = ("postfix", "openssh-server", "openssh-client")
ACCOUNTS = {"postfix": 64001, "postdrop": 64002, "agents": 64003}
SSH = "With ssh"
SWAPPED = {"a.example.org": "b.example.org", "10.0.0.1": "10.0.0.2"}
SWAPPED |= {second: first for first, second in SWAPPED.items()}

# What an installed Postfix has already. There is no DNS here, and its folders are scratch.
MAIN = """
compatibility_level = 3.6
inet_protocols = ipv4
smtp_dns_support_level = disabled
smtpd_peername_lookup = no
alias_maps =
queue_directory = {0}/queue
data_directory = {0}/data
maillog_file_prefixes = {0}
maillog_file = {0}/mail.log
"""


@pytest.fixture(scope="session")
def packages(pytestconfig):
    """Debian's packages and those that they lack here, unpacked: installing starts services."""
    assert os.geteuid() == 0, "Postfix needs several users, so run `make test-hosts` as root"
    cache = pytestconfig.cache.mkdir("postfix-and-openssh")
    if not (cache / "root").exists():
        (cache / "partial").mkdir(exist_ok=True)
        apt = ["apt-get", "-qq", "-o", f"Dir::Cache::archives={cache}", "-o", "Debug::NoLocking=1"]
        fetch = [*apt, "install", "--download-only", "--reinstall", "--no-install-recommends"]
        if subprocess.run([*fetch, *PACKAGES]).returncode:
            subprocess.run([*apt, "update"], check=True)
            subprocess.run([*fetch, *PACKAGES], check=True)
        for package in cache.glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, cache / "unpacking"], check=True)
        (cache / "unpacking").rename(cache / "root")
    return cache / "root"


@pytest.fixture
def hosts(packages):
    with ExitStack() as stack:
        a, b = (Host(name, packages, stack) for name in "ab")
        first, second = (f"name wire netns {host.keeper.pid}" for host in (a, b))
        subprocess.run(f"ip link add {first} type veth peer {second}".split(), env=ENV, check=True)
        for host, address, box in ((a, "10.0.0.1", "alice"), (b, "10.0.0.2", "bob")):
            host.root(f"ip address add {address}/24 dev wire && ip link set wire up")
            host.sh(f"memoryfs mount && mkdir ~/.memoryfs/mnt/{box}")
        yield a, b
        for host in (a, b):
            host.sh("memoryfs unmount && memoryfs check")
            assert not COMPLAINT.search(host.sh("cat ~/.memoryfs/logs/server.log"))


@pytest.fixture
def ssh_hosts(hosts):
    """The two hosts, joined by ssh alone, as the manual says. Each user runs its own sshd."""
    for host in hosts:
        host.root("postfix stop")
        host.sh(host.from_manual("sh", SSH))
        host.sh("cat > ~/.ssh/config", host.from_manual("ssh-config", SSH))
        host.sh("cat > ~/.memoryfs/config.toml", host.from_manual("toml", SSH))
        host.sh(host.from_manual("sh", "Where no sshd runs"))
    for host, other in (hosts, hosts[::-1]):
        key = other.sh("cat ~/.ssh/memoryfs.pub")
        line = host.from_manual("authorized-keys", SSH).replace("ssh-ed25519 AAAA…", key)
        host.sh("cat > ~/.ssh/authorized_keys", line)
        host.sh("echo Port 2222 >> ~/.ssh/config; memoryfs restart")
    return hosts


class Host:
    def __init__(self, name, packages, stack):
        self.name = name
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="memoryfs-")))
        self.folder.chmod(0o755)
        self._write_etc(packages)
        unshare = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        needed = (REPOSITORY, sys.prefix, sys.base_prefix)
        boot = ["sh", Path(__file__).with_name("boot.sh"), self.folder, packages, *needed]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.keeper = stack.enter_context(subprocess.Popen([*unshare, *boot], env=ENV, **pipes))
        assert self.keeper.stdout.readline() == b"ready\n", self.mail_log()
        self.sh("mkdir ~/.memoryfs; cat > ~/.memoryfs/config.toml", self.from_manual("toml"))

    def _write_etc(self, packages):
        etc = self.folder / "etc"
        (etc / "postfix").mkdir(parents=True)
        account = f"{{0}}:x:{{1}}:{{1}}::{self.folder}/home:/bin/sh\n"
        for file, line in (("passwd", account), ("group", "{0}:x:{1}:\n")):
            known = Path("/etc", file).read_text().splitlines(keepends=True)
            kept = [each for each in known if each.partition(":")[0] not in ACCOUNTS]
            (etc / file).write_text("".join(kept + [line.format(*a) for a in ACCOUNTS.items()]))
        (etc / "postfix/main.cf").write_text(MAIN.format(self.folder) + self.from_manual("ini"))
        services = (packages / "usr/share/postfix/master.cf.dist").read_text()
        without_chroot = re.sub(r"^(\w+ +\w+ +\S +\S +)y", r"\1n", services, flags=re.M)
        (etc / "postfix/master.cf").write_text(without_chroot + self.from_manual("text"))
        (etc / "postfix/dynamicmaps.cf").touch()

    def from_manual(self, language, section="With an MTA"):
        manual = (REPOSITORY / "docs/hosts.md").read_text().partition(f"## {section}\n")[2]
        block = re.search(rf"```{language}\n(.*?)```", manual, re.S)[1]
        if self.name == "b":
            block = re.sub("|".join(SWAPPED), lambda found: SWAPPED[found[0]], block)
        block = block.replace("/home/agents", f"{self.folder}/home")
        return block.replace("/usr/local/bin", str(BIN))

    def root(self, script, input="", user=()):
        spaces = f"/proc/{self.keeper.pid}/ns"
        enter = [f"--net={spaces}/net", f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"]
        done = subprocess.run(
            ["nsenter", *enter, *user, "sh", "-c", script],
            env=ENV | {"HOME": f"{self.folder}/home"},
            input=input,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode == 0, f"{script}: {done.stderr}\n{self.mail_log()}"
        return done.stdout.strip()

    def sh(self, script, input=""):
        """Run as the user who has the mount."""
        number = ACCOUNTS["agents"]
        return self.root(script, input, (f"--setuid={number}", f"--setgid={number}"))

    def cat(self, path):
        return self.sh(f"cat ~/.memoryfs/mnt/{path}")

    def records(self, folder):
        return [json.loads(line) for line in self.cat(f"{folder}/.json").splitlines()]

    def mail_log(self):
        log = self.folder / "mail.log"
        return log.read_text() if log.exists() else ""

    def until(self, predicate):
        try:
            return until(predicate, 30)
        except AssertionError as error:
            raise AssertionError(self.mail_log()) from error
