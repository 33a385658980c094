import errno
import os
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from memoryfs_cli.client import Box, MailError


def test_two_refusals_at_once_on_one_box_each_get_their_own_cause(fs):
    box = Box(str(fs / "alice"))
    both_refused = Barrier(2, timeout=10)

    def refused(peer):
        with pytest.raises(MailError) as caught, box.explaining("outbox"):
            try:
                fs.send("alice", "letter.eml", f"To: {peer}\n\nhello\n")
            finally:
                both_refused.wait()
        return str(caught.value)

    with ThreadPoolExecutor(2) as pool:
        for _ in range(20):
            first, second = pool.map(refused, ["nobody", "noone"])
            assert ("nobody" in first, "noone" in second) == (True, True)
            assert "kept as drafts/" in first
            assert f": {first}\n" in (fs / "alice/errors").read_text()


def test_a_cause_shows_only_in_its_box_and_until_the_next_refusal(fs):
    with pytest.raises(OSError, match=os.strerror(errno.ENXIO)):
        fs.send("alice", "nobody", "hello")
    assert (fs / "alice/.refusal").read_text().startswith("ENXIO ")
    assert (fs / "bob/.refusal").read_text() == (fs / ".refusal").read_text() == ""
    assert fs.sh("cat alice/.refusal") == ""
    with pytest.raises(PermissionError):
        os.unlink(fs / "alice/status")
    assert (fs / "alice/.refusal").read_text() == ""
