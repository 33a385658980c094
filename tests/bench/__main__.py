import os
import platform
import signal
import sys
import traceback
from pathlib import Path

import click

from tests.bench import (
    before_tool,
    clients,
    floor,
    growth,
    mcp_tools,
    pages,
    peers,
    recall_quality,
    recall_speed,
    scale,
    tasks,
)
from tests.bench.stores import Bench

# `load` floods the large box, so it comes after the sections that share that box.
SECTIONS = {
    section.__name__: section
    for section in (
        peers.peers,
        floor.floor,
        pages.fanout,
        pages.idle,
        pages.bulk,
        clients.loop,
        scale.search,
        scale.listing,
        scale.scale,
        clients.hook,
        before_tool.pretool,
        clients.commands,
        mcp_tools.mcp,
        tasks.tasks,
        tasks.held,
        tasks.top,
        growth.ended,
        growth.crowd,
        scale.backlog,
        pages.load,
        recall_quality.quality,
        recall_speed.recall,
        recall_speed.recall_large,
        recall_speed.indexing,
        recall_speed.recall_idle,
        scale.million,
    )
}
EPILOG = "\b\n" + "\n".join(f"{name:<12} {section.__doc__}" for name, section in SECTIONS.items())


@click.command(epilog=EPILOG)
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)), metavar="[SECTION]...")
@click.option("--rounds", default=30, type=click.IntRange(1), help="Samples behind most medians.")
@click.option("--large", default=100_000, type=click.IntRange(1000), help="Size of the large box.")
@click.option(
    "--set",
    "sets",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A further test set for `quality`, in the format of tests/bench/sets/.",
)
def main(sections, rounds, large, sets):
    """Measure memoryfs against its goals: every section but `million`, or those named."""
    chosen = set(sections) or SECTIONS.keys() - {"million"}
    if "peers" in chosen:
        peers.isolate()
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(f"load average {os.getloadavg()[0]:.1f}; times are medians unless a row says otherwise")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the mounts are removed.
    failed = []
    with Bench(rounds, large, sets) as bench:
        for name, section in SECTIONS.items():
            if name in chosen:
                print(f"\n{name}: {section.__doc__}", flush=True)
                try:
                    section(bench)
                except Exception:  # The other sections' figures are still worth having.
                    traceback.print_exc()
                    failed.append(name)
    print(f"\n{sum(bench.verdicts)} goals met, {bench.verdicts.count(False)} missed")
    if failed:
        sys.exit(f"these sections did not finish: {', '.join(failed)}")


main(prog_name="python -m tests.bench")
