"""What the server's exit status tells whoever started it."""

CANNOT_START = 78  # Trying again would not help.
