"""The agent clients that `install-hook` connects. Each has one file here, over `setup.py`."""

from importlib import import_module
from pkgutil import iter_modules

from .setup import Setup

__all__ = ["SETUPS", "Setup"]

for _module in iter_modules(__path__):
    import_module(f".{_module.name}", __name__)

SETUPS = {setup.name: setup for setup in Setup.__subclasses__()}
"""Every client's setup, by the name that `--client` takes."""
