"""Asking recall through its files, and looking at its processes."""

import json
import os
from pathlib import Path

import pytest

from tests.harness import Mount, family, real_model


def exchange(path, request):
    """Write a request to a file that is open read-write, and read the answer."""
    with open(os.open(path, os.O_RDWR), "r+b", buffering=0) as file:
        while request:
            request = request[file.write(request) :]
        return b"".join(iter(lambda: file.read(2**16), b""))


def ask(fs, place, question, limit=5):
    """The records that a box, or `.recall/PROJECT`, gives for a question."""
    folder = fs / place if place.startswith(".recall") else fs / place / "recall"
    request = json.dumps({"question": question, "limit": limit}).encode()
    return [json.loads(line) for line in exchange(folder / ".ask.json", request).splitlines()]


def ids(fs, place, question, limit=5):
    return [hit["id"] for hit in ask(fs, place, question, limit)]


def status(fs):
    return json.loads((fs / ".status").read_text())


def process_of(fs, name):
    """The pid of the server's `Writer`, `Ranker` or `Embedder`, or None."""
    for pid in family(fs.pid):
        if f":{name}\0" in Path(f"/proc/{pid}/cmdline").read_text():
            return pid
    return None


def traces(fs, text):
    """The files of the home, outside the mount, that hold the text."""
    return fs.run("grep", "-rlF", "--exclude-dir=mnt", "--", text, fs.home).stdout.split()


def mount_with_model():
    """A mount whose server finds the real model."""
    if not real_model():
        pytest.skip("the embedding model is missing; `memoryfs model` fetches it")
    return Mount(model=True)
