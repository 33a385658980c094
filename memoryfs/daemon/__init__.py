"""The server as a process: building and wiring it, starting, supervising and administering it."""
