"""The real clients. To add one, subclass `driver.Driver` in a new file and list it here."""

from tests.client.drivers.claude import Claude
from tests.client.drivers.codex import Codex
from tests.client.drivers.copilot import Copilot
from tests.client.drivers.gemini import Gemini
from tests.client.drivers.opencode import OpenCode

DRIVERS = {
    driver.name: driver
    for driver in (
        Claude,
        Codex,
        Copilot,
        Gemini,
        OpenCode,
    )
}
