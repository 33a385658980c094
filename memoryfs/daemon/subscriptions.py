"""Who hears of which event, and which chores are done on a timer."""

from memoryfs.attention.guard import LoopStopped
from memoryfs.attention.pager import StateReported
from memoryfs.base.config import SettingsChanged
from memoryfs.boxes.events import (
    GroupGotReader,
    LeftBehind,
    MemberJoined,
    OperatorAddressed,
    Resumed,
)
from memoryfs.catalog.events import MailChanged, MailReceived
from memoryfs.daemon.parts import Parts
from memoryfs.daemon.upkeep import Chore
from memoryfs.maildirs.events import (
    BoxRemoved,
    BoxRenamed,
    BoxRests,
    BoxTouched,
    Committed,
    ConfigFileChanged,
    Delivered,
    HaltMarksChanged,
    MaildirFailed,
    Torn,
)
from memoryfs.team.operator import OperatorNotified
from memoryfs.team.task_events import LastTaskFinished, TaskFailed, TaskMoved, TaskOpened, TaskTaken


def subscribe_for_recovery(parts: Parts) -> None:
    """Connect what must hear even of the changes that start-up finds."""
    on = parts.bus.subscribe
    on(ConfigFileChanged, lambda event: parts.config.reload())
    on(MailChanged, parts.marks.record_receipt, parts.marks.confirm_by_reply)
    on(Committed, parts.task_mail.committed, parts.held.committed)
    on(Torn, parts.task_mail.torn)
    on(MailChanged, parts.recall_index.mail_changed)


def subscribe_for_home(parts: Parts) -> list[Chore]:
    """Connect what is needed whenever the home is open, mounted or not, and give its chores."""
    on, pagers, groups = parts.bus.subscribe, parts.pagers, parts.groups
    on(MailReceived, parts.guard.mail_received, pagers.mail_received, groups.mail_received)
    on(MailChanged, pagers.mail_changed)
    on(MaildirFailed, pagers.maildir_failed)
    on(BoxRenamed, pagers.box_renamed)
    on(BoxRemoved, pagers.box_removed)
    on(BoxRemoved, parts.halts.box_removed, lambda event: parts.reservations.end_all(event.box))
    on(SettingsChanged, pagers.settings_changed)
    on(LeftBehind, parts.resting.left_behind)
    on(Resumed, parts.resting.resumed, parts.ended_members.resumed)
    on(MailReceived, parts.resting.mail_changed)
    on(MailChanged, parts.resting.mail_changed)
    on(BoxTouched, parts.resting.touched)
    on(BoxRests, parts.indexer.box_rests)
    on(MemberJoined, groups.member_joined)
    on(GroupGotReader, groups.group_got_reader)
    _subscribe_tasks(parts)
    on(OperatorAddressed, parts.operator.addressed)
    on(LoopStopped, parts.operator.loop_stopped)
    return [
        parts.watcher.patrol,
        parts.resting.patrol,
        parts.recovery.save_last_stamp,
        pagers.write_event_logs,
        parts.guard.forget_old,
    ]


def _subscribe_tasks(parts: Parts) -> None:
    on, tasks, held, offers = parts.bus.subscribe, parts.tasks, parts.held, parts.offers
    on(Delivered, tasks.delivered)
    on(MailReceived, held.mail_received)
    on(MailChanged, tasks.mail_changed, held.mail_changed)
    on(BoxRemoved, tasks.box_removed, held.box_removed)
    on(StateReported, tasks.state_reported, offers.state_reported)
    on(MemberJoined, offers.member_joined)
    on(TaskOpened, offers.task_opened)
    on(TaskTaken, lambda event: parts.hints.task_taken(event.holder, event.row))
    on(TaskMoved, offers.task_moved)
    on(LastTaskFinished, offers.last_task_finished)
    on(LastTaskFinished, lambda event: parts.reservations.end_all(event.holder))
    on(TaskFailed, lambda event: parts.operator.notify(event.news))


def subscribe_for_mount(parts: Parts) -> list[Chore]:
    """Connect what runs programs or concerns live agents, and give its chores."""
    on, wakes = parts.bus.subscribe, parts.wakes
    on(MailReceived, wakes.mail_received, parts.post_new.mail_received)
    on(MailChanged, wakes.mail_changed)
    on(StateReported, parts.idle_notices.state_reported, wakes.state_reported)
    on(StateReported, parts.reservations.state_reported)
    on(HaltMarksChanged, lambda event: parts.halts.review())
    on(MemberJoined, parts.halts.member_joined)
    on(StateReported, parts.block_notices.state_reported)
    on(SettingsChanged, wakes.settings_changed, lambda event: parts.resting.rouse(*wakes.boxes()))
    on(OperatorNotified, lambda event: wakes.wake_for_notice(event.box, event.text))
    return [
        parts.block_notices.review,
        wakes.review_all,
        parts.relay.look,
        parts.loops.patrol,
        parts.sandboxes.patrol,
    ]
