"""Draw docs/top.svg: `memoryfs top` on a scratch mount, after a simulated night of 15 agents.

Run it from the repository's root: .venv/bin/python -m scripts.picture
"""

import asyncio
import re
from pathlib import Path

from memoryfs_cli.admin.top.screens import Top
from memoryfs_cli.client import Mount
from tests import harness
from tests.support.night import Night


async def draw(mount):
    app = Top(mount)
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.pause(3)
        return app.export_screenshot()


if __name__ == "__main__":
    fs = harness.Mount()
    fs.env["LOGNAME"] = "me"
    with fs:
        Night(fs)
        picture = asyncio.run(draw(Mount(str(fs.mnt))))
    picture = re.sub(r"@font-face \{.*?\}", "", picture, flags=re.DOTALL)  # They name a web font.
    picture = picture.replace("<text ", '<text xml:space="preserve" ')
    Path("docs/top.svg").write_text(re.sub(r"\n\s*\n", "\n", picture))
