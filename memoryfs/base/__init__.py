"""What the server and the commands share: refusals, limits, names and settings.

It imports only the standard library.
"""
