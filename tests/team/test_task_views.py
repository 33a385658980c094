import time

from memoryfs.base.limits import LATEST_TASKS
from memoryfs_cli.client import Box
from tests.support.tools import join
from tests.team.test_tasks import held, pick, post


def test_tasks_since_leaves_out_only_what_was_done_earlier(fs):
    join(fs, "crew", "bob")
    old, failed, late, taken, still_open = ids = [post(fs) for _ in range(5)]
    assert [pick(fs, "bob") for _ in range(4)] == ids[:4]
    fs.send("bob", f"re:{old}", "done")
    fs.send("bob", f"fail:{failed}", "cannot")
    start = int(time.time()) + 1
    time.sleep(max(start - time.time(), 0))
    fs.send("bob", f"re:{late}", "done")

    folder = f"crew/tasks/since/{start}"
    assert held(fs, folder) == [failed, late, taken, still_open]
    assert (fs / folder / ".count").read_text() == "4\n"
    assert held(fs, "crew/tasks/since/0") == ids
    names = {file.name for file in (fs / "crew/tasks").iterdir()}
    assert sum((fs / folder / name).exists() for name in names) == 4
    for name in "yesterday", "-1", "9" * 30:
        assert not (fs / "crew/tasks/since" / name).exists()


def test_latest_has_the_newest_of_its_own_folder(fs):
    join(fs, "crew", "bob")
    ids = [post(fs) for _ in range(LATEST_TASKS + 1)]
    urgent = post(fs, head="Priority: interrupt\n")
    assert pick(fs, "bob") == urgent

    assert held(fs, "crew/tasks/open/latest") == ids[1:]
    assert held(fs, "crew/tasks/unfinished/latest") == [*ids[2:], urgent]
    assert held(fs, "crew/tasks/latest") == [*ids[2:], urgent]
    assert held(fs, "crew/tasks/failed/latest") == []
    board = Box(str(fs / "crew"))
    assert [task["id"] for task in board.tasks("open", 2)] == [ids[-1], ids[-2]]
    assert len(board.tasks("open")) == len(ids)
