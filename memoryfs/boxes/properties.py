"""What state.db keeps about one box besides its name and members."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Properties:
    """A box's lasting state. Only `Boxes.save` changes it.

    Each field that is not at its default is a row of the table `properties`, so a new field needs
    no migration.
    """

    about: str = ""  # the last column of `who`
    attached: str = ""  # the path of an attached maildir
    reported: str = "unknown"  # the state that the box's client last reported
    cause: str = ""  # what it is blocked on
    since: int = 0  # the stamp at which its state last changed
    is_block_told: bool = False  # whether the notices about its present block have gone out
    held: str = ""  # `snoozed` or `archived`, which outranks the reported state
    held_until: float | None = None  # in seconds since the epoch; None is until further notice
    session: str = ""  # the id of the last conversation that had the box
    seat: bool = False  # whether a session has asked for the box by name
    has_sandbox_session: bool = False  # whether it has a live one, which no record names
    project: str = ""  # for a project's box, the folder in which it was last seen
    worktree: str = ""  # the root of the checkout in which its session started
    loop: bool = False  # whether `message loop` has taken jobs from it
    had_members: bool = False
    left_groups: str = ""  # the numbers of the groups that it left when its session had ended
    left_groups_at: int = 0
    handed_until: int = 0  # for a project, the stamp up to which sessions have had its mail
    scheduled_prompts: str = ""  # digests of the prompts that its session has scheduled
    woken: int = 0  # the stamp up to which its wake has covered the mail
    has_unwoken_notice: bool = False  # whether its wake has yet to run for a notice
    # These override the settings of the same names.
    remind_minutes: float | None = None
    page_age_seconds: float | None = None
    burst_seconds: float | None = None
