"""The entry points of the four commands, each of which imports only its own package."""

import gc
from collections.abc import Callable


def _starting(name: str) -> Callable[[], None]:
    """Make the function that imports the package `name` and runs its `main`."""

    def main() -> None:
        # Collecting while modules load, and again at exit, would be a sixth of a short command.
        gc.disable()
        module = __import__(f"memoryfs_cli.{name}", fromlist=["main"])
        gc.freeze()
        gc.enable()
        module.main()

    return main


memoryfs = _starting("admin")
message = _starting("message")
pager = _starting("pager")
memory = _starting("memory")
