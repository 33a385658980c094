"""Small steps that the tests of tasks and held mail share."""

import json

from tests.support.tools import cat, given


def post(fs, to="crew", text="work", sender="alice", head=""):
    return fs.send(sender, to, f"Expect: task\n{head}\n{text}\n")


def pick(fs, box, path="pick"):
    """The id of the task that the box takes, or None."""
    return next(iter(given(cat(fs, f"{box}/{path}"))), None)


def task(fs, id, sender="alice"):
    return json.loads(cat(fs, f"{sender}/by-id/{id}/task"))


def standing(fs, id, sender="alice"):
    record = task(fs, id, sender)
    return record["state"], record["holder"]


def owing(fs, id, sender="alice"):
    receipts = map(json.loads, cat(fs, f"{sender}/by-id/{id}/receipts.json").splitlines())
    return [each["box"] for each in receipts if each["owes"]]


def notices(fs, box):
    """Read all that is unread, and give the notices among it."""
    text = "".join(iter(lambda: cat(fs, f"{box}/next"), ""))
    return "\n".join(line for line in text.splitlines() if line.startswith("notice: "))
