"""What no server on pyfuse3 can beat, on this machine."""

import sys

from tests.bench import idle_server
from tests.bench.measure import lines, medians, ms
from tests.bench.peers import burst
from tests.bench.stores import BODY, Store
from tests.harness import until


def floor(bench):
    """The same programs on a pyfuse3 server that does no work. These have no goal."""
    with Store() as fs:
        fs.mnt.mkdir(parents=True)
        fs.spawn(sys.executable, idle_server.__file__, fs.mnt)
        until((fs / ".list").exists)
        send = "sh", "-c", f'echo "{BODY}" > {fs / "bob"}'
        trials = {"send": fs.trial(*send)}
        for limit in 20, 1000:
            head = fs.trial("head", f"-{limit}", fs / ".list", expect=lines(limit))
            trials[f"newest {limit:,}"] = head
        for what, seconds in zip(trials, medians(3 * bench.rounds, *trials.values()), strict=True):
            print(f"{what}: {ms(seconds)}")
        (seconds,) = medians(5, lambda: burst(send, fs.env))
        print(f"four senders: {1 / seconds:,.0f} a second")
        for command, rounds in (["ls"], 5), (["grep", "-rl", "^From: alice"], 1):
            (seconds,) = medians(
                rounds, fs.trial(*command, fs.mnt, expect=lines(idle_server.FILES))
            )
            print(f"{command[0]}: {seconds / idle_server.FILES * 1e6:.1f} µs an entry")
