import os
import threading

import pytest

pytest.register_assert_rewrite("tests.harness")

from tests.harness import Mount  # noqa: E402

BOXES = ("alice", "bob", "carol")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a test that cannot run fails, so that a missing tool or right does not hide it."""
    report = yield
    if os.getenv("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        *_, reason = report.longrepr
        report.outcome, report.longrepr = "failed", f"CI skips no test. {reason}"
    return report


@pytest.fixture
def fs(request):
    """A fresh home, mounted, with three boxes. Afterwards its log and its store are checked."""
    with Mount() as mount:
        # No signal frees a test that waits for a stuck server, so the timeout alone would hang.
        watchdog = threading.Timer(time_limit(request) + 2, mount.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            for box in BOXES:
                (mount / box).mkdir()
            yield mount
            mount.verify()
        finally:
            watchdog.cancel()


def time_limit(request):
    marker = request.node.get_closest_marker("timeout")
    return float(marker.args[0] if marker else request.config.getini("timeout"))
