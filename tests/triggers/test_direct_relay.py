"""A `sendmail` that leads to another home's `deliver`. tests/hosts does it with real ssh."""

import os

from tests.harness import BIN, Mount, until
from tests.support.tools import bodies, cat

# Stands in for ssh: the first connection breaks in mid-message, and the second loses the answer.
CONNECTION = """#!/bin/sh
echo "$*" >> ~/calls
export MEMORYFS_HOME={home}
shift
case $(wc -l < ~/calls) in
1) head -c -5 | "$@"; exit 255 ;;
2) until [ -e ~/go ]; do sleep 0.01; done; "$@"; exit 255 ;;
*) exec "$@" ;;
esac
"""


def test_broken_connections_lose_nothing_and_double_nothing(fs):
    with Mount() as far:
        far.configure('domain = "far.test"\n')
        (far / "dana").mkdir()
        (fs.scratch / "connect").write_text(CONNECTION.format(home=far.home))
        command = f"{BIN}/memoryfs deliver --envelope"
        sendmail = f"sh {fs.scratch}/connect {{domain}} {command}"
        fs.configure(f'sendmail = "{sendmail}"\nrelay_domains = ["far.test", "other.test"]\n')

        id = fs.send("alice", "dana@far.test,nobody@far.test", "all of the text\n")
        assert f"{id} is delayed" in until(lambda: cat(fs, "alice/next"), 30)
        assert bodies(far, "dana") == []
        (fs.scratch / "go").touch()
        assert "all of the text" in cat(far, "dana/take")
        fs.kill()
        fs.mount()
        fs.send("alice", "dana@other.test", "to the wrong host\n")
        until(lambda: len(fs.records("alice/inbox")) == 2, 30)
        until(lambda: not os.listdir(fs.home / "outgoing"), 30)

        assert bodies(far, "dana") == ["all of the text\n"] and cat(far, "dana/next") == ""
        errors = {each["from"].split()[0]: each["status"] for each in fs.records("alice/inbox")}
        assert errors == {"nobody@far.test": "error", "dana@other.test": "error"}
        calls = set((fs.scratch / "calls").read_text().splitlines())
        assert calls == {f"far.test {command}", f"other.test {command}"}
        far.verify()
