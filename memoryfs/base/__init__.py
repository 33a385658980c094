"""What the server and the commands share: refusals, limits, names and settings.

Only `decoding` imports more than the standard library.
"""
