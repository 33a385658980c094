"""The operator's box, and the notices that it gets when the team needs its human."""

from dataclasses import dataclass, replace

from memoryfs.attention.guard import LoopStopped
from memoryfs.attention.pagers import Pagers
from memoryfs.base.events import EventBus
from memoryfs.base.refusal import surviving
from memoryfs.base.text import one_line
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.events import OperatorAddressed
from memoryfs.maildirs.lifecycle import BoxLifecycle

_MOST_CHARACTERS = 400  # It must fit a notification.


@dataclass(frozen=True)
class OperatorNotified:
    """Event: the operator's box has got a notice, for which its wake should run."""

    box: Box
    text: str


class Operator:
    """Stands for the human who runs the team, whose box is the login name's."""

    def __init__(
        self, boxes: Boxes, lifecycle: BoxLifecycle, pagers: Pagers, bus: EventBus
    ) -> None:
        self._boxes = boxes
        self._lifecycle = lifecycle
        self._pagers = pagers
        self._bus = bus

    def box(self) -> Box:
        """Give the operator's box, which is made if there is none."""
        return self._boxes.operator or self._lifecycle.make(self._boxes.login_name, is_ours=True)

    def notify(self, text: str) -> None:
        """Give the operator's box a notice, and fire its wake."""
        with surviving("a notice to the operator"):  # Its box cannot be made on a full disk.
            box = self.box()
            line = one_line(text, _MOST_CHARACTERS)
            self._pagers.of(box).notify(line)
            self._bus.publish(OperatorNotified(box, line))
            self._boxes.save(box, replace(box.properties, has_unwoken_notice=True))

    def addressed(self, event: OperatorAddressed) -> None:
        self.box()

    def loop_stopped(self, event: LoopStopped) -> None:
        self.notify(
            f"a reply loop from {event.sender} to {event.recipient} was stopped; "
            f"`memoryfs tell {event.sender}` lets it go on"
        )
