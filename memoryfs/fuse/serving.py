"""Mounting, serving and unmounting."""

import errno

import pyfuse3
import trio

from memoryfs.base import limits, mounts
from memoryfs.base.refusal import Refusal
from memoryfs.fuse.bridge import Bridge
from memoryfs.tree.root import Root

_QUIET_SECONDS = 0.02
_MOST_DRAINS = 50


async def serve(root: Root, allow_other: bool, stopping: trio.Event) -> None:
    """Serve until `stopping` is set or someone unmounts."""
    bridge = Bridge(root)
    options = {f"fsname={mounts.SOURCE}", "subtype=memoryfs", "noatime"}
    if allow_other:
        options.add("allow_other")
    try:
        pyfuse3.init(bridge, root.services.mount, options)
    except RuntimeError:
        cause = f"cannot mount at {root.services.mount}; `memoryfs doctor` says what is missing"
        raise Refusal(errno.EIO, cause) from None
    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(bridge.keep_up)
            nursery.start_soon(_end_when, stopping, bridge, nursery.cancel_scope)
            # Each blocked read holds a task, so there must be more tasks than handles.
            await pyfuse3.main(max_tasks=4 * limits.OPEN_HANDLES)
            nursery.cancel_scope.cancel()
    finally:
        pyfuse3.close(unmount=True)


async def _end_when(stopping: trio.Event, bridge: Bridge, scope: trio.CancelScope) -> None:
    """Once `stopping` is set, fail blocked reads, wait for releases to cease, and cancel."""
    await stopping.wait()
    # A release arrives after its close has returned, and is a send that must not be dropped.
    for _ in range(_MOST_DRAINS):
        releases = bridge.releases
        bridge.fail_readers()
        await trio.sleep(_QUIET_SECONDS)
        if releases == bridge.releases:
            break
    scope.cancel()
