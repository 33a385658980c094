"""Makes the fixture for this store format: `python -m tests.crash.make_home`.

Run it once for each new format, and keep the older fixtures: every later version must open them.
"""

import json
import tarfile
from pathlib import Path

from memoryfs.base.home import FORMAT
from tests.crash.tools import control, everything
from tests.harness import Mount
from tests.support.tools import arrive, outside_mail

HOMES = Path(__file__).with_name("homes")
WITH_ATTACHMENT = """To: bob
Subject: the log
Content-Type: multipart/mixed; boundary=b

--b

Attached.
--b
Content-Disposition: attachment; filename="build.log"
Content-Transfer-Encoding: base64

AAEC/w==
--b--
"""


def fill(fs):
    """Give alice, bob and carol one of each thing that a home can hold."""
    (fs / "team").mkdir()
    for member in ("bob", "carol"):
        (fs / "team/members" / member).touch()
    asked = fs.send(
        "alice", "team", "Topic: ci-7\nTags: ci\nExpect: reply\n\nIs the deploy safe?\n"
    )
    answer = fs.send("carol", f"re:{asked}", "Yes: всё хорошо.\n")
    fs.send("alice", f"re:{answer}", "Priority: low\n\nThanks.\n")
    wrong = fs.send("alice", "bob,carol", "Subject: release\n\nShip on Friday.\n")
    control(fs, "bob", f"read {wrong}")
    fs.send("alice", f"fix:{wrong}", "Ship on Monday.\n")
    control(fs, "carol", f"withdraw {fs.send('carol', 'bob', 'Delete the branch.')}")
    attached = fs.send("alice", "m.eml", WITH_ATTACHMENT)
    arrive(fs, "bob", outside_mail("The disk is filling up.\n"))
    control(fs, "bob", f"archive {attached}\ntag +todo -ci {asked}\nabout builds things")
    (fs / "bob/by-tag/empty").mkdir()
    (fs / "bob/drafts/plan").write_text("Not sent yet.\n")
    (fs / "bob/memory/how").mkdir()
    for name, text in (("notes", "first\n"), ("notes", "second\n"), ("gone", "deleted\n")):
        (fs / "bob/memory" / name).write_text(text)
    (fs / "bob/memory/notes").rename(fs / "bob/memory/how/deploy.md")
    (fs / "bob/memory/gone").unlink()
    (fs / "team").rename(fs / "crew")
    control(fs, "carol", "state archived")


def described(fs):
    """The tree, with what only a fixture needs to compare."""
    tree = everything(fs)
    texts = {
        f"{box}/by-id/{record['id']}/{name}": None
        for box, folders in tree.items()
        for folder in ("inbox", "archive", "sent", ".superseded")
        for record in folders[folder]
        for name in ("message", "receipts")[: 1 + (folder == "sent")]
    }
    peers = map(json.loads, (fs / "who.json").read_text().splitlines())
    return {
        "tree": tree,
        "texts": {path: (fs / path).read_text() for path in texts},
        "who": {peer["box"]: [peer["state"], peer["about"]] for peer in peers},
    }


def anonymous(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return None if entry.name in ("state/lock", "state/admin") else entry


def main():
    HOMES.mkdir(exist_ok=True)
    with Mount() as fs:
        for box in ("alice", "bob", "carol"):
            (fs / box).mkdir()
        fill(fs)
        (fs.scratch / "shown.json").write_text(json.dumps(described(fs)))
        fs.verify()
        with tarfile.open(HOMES / f"format-{FORMAT}.tar.gz", "w:gz") as archive:
            for name in ("format", "boxes", "state", "cache"):
                archive.add(fs.home / name, name, filter=anonymous)
            archive.add(fs.scratch / "shown.json", "shown.json", filter=anonymous)


if __name__ == "__main__":
    main()
