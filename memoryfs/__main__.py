"""The server process. `memoryfs mount` starts it."""

import sys

from memoryfs.daemon.server import main

main(*sys.argv[1:])
