"""A simulated night of 15 agents in three projects, for `top` and `digest` to show."""

import subprocess
from contextlib import suppress

from memoryfs_cli.client import Box, Notes, Refused
from tests.support.agent import Agent

TEAMS = {"shop": 7, "billing": 5, "docs": 3}
WORK = {
    "shop": [
        "Paginate /orders",
        "Cache the product list",
        "Fix the checkout total",
        "Drop the old cart table",
        "Add an index on orders.user",
        "Retry failed webhooks",
    ],
    "billing": ["Round VAT per line", "Export invoices as CSV", "Test refunds across months"],
    "docs": ["Write the upgrade guide", "Check every link"],
}


class Night:
    """Plays the night on a mount. `agents` and `boxes` are by project, each with its lead first."""

    def __init__(self, fs):
        self.fs = fs
        fs.configure("turn_limit = 2")
        self.agents = {project: self._start(project, size) for project, size in TEAMS.items()}
        self.boxes = {
            project: [Box(str(fs / agent.box)) for agent in agents]
            for project, agents in self.agents.items()
        }
        self._finish_work()
        self._leave_work_in_hand()
        self._get_stuck()

    def _start(self, project, size):
        subprocess.run(["git", "init", "-q", "-b", "main", self.fs.scratch / project], check=True)
        panes = range(10 * size, 11 * size)
        agents = [Agent(self.fs, project, TMUX="tmux", TMUX_PANE=f"%{n}").start() for n in panes]
        for agent in agents:
            agent.hook("UserPromptSubmit")
        return agents

    def _finish_work(self):
        for project, (lead, *workers) in self.boxes.items():
            for number, subject in enumerate(WORK[project]):
                worker = workers[number % len(workers)]
                worker.reply(worker.pick(lead.task(project, subject))["id"], "Done; tests pass.")
            lead.read()
        for path in "testing.md", "deploys.md":
            Notes(Box(str(self.fs / "shop"))).write(path, "what we learned\n")
        for project in "shop", "billing":
            self.agents[project][-1].hook("SessionEnd")
        for agent in self.agents["docs"]:
            agent.hook("Stop")

    def _leave_work_in_hand(self):
        lead, first, second, third, *_ = self.boxes["shop"]
        upgrade = first.pick(lead.task("shop", "Upgrade the payment client"))["id"]
        second.pick(lead.task("shop", "Speed up search"))
        third.pick(lead.task("shop", "Migrate the staging database"))
        lead.task("shop", "Release 2.4", after=[upgrade])
        lead.task("shop", "Remove the feature flags")
        first.progress(upgrade, "Two call sites are left.")
        second.send(first.name, "Does an empty page have a cursor?", expect_reply=True)

    def _get_stuck(self):
        lead, first, second, third, _ = self.boxes["billing"]
        with suppress(Refused):
            last = second.send(third.name, "Preview built, thanks")
            for box in [third, second] * 5:
                box.read()
                last = box.reply(last, "Thanks!")
        self.failed = first.pick(lead.task("billing", "Reconcile March with the bank"))["id"]
        first.fail(self.failed, "The bank's sandbox is down.")
        self.agents["shop"][3].hook("PermissionRequest")
        question = "May I drop the coupons table?"
        self.question = self.boxes["shop"][0].send("operator", question, expect_reply=True)
