"""Real clients, in a network namespace where they can reach only the mock."""

import os
import socket
import subprocess
import sys

import pytest

from tests.client.drivers import DRIVERS
from tests.client.mock_api import MockApi

# Runs in the new namespace, hands out a socket that listens there, and holds the namespace open.
KEEPER = """
import socket, subprocess
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
parent, listener = socket.socket(fileno=0), socket.create_server(("127.0.0.1", 0))
socket.send_fds(parent, [b"."], [listener.fileno()])
parent.recv(1)
"""


@pytest.fixture(scope="session")
def namespace():
    """The command that enters it, and the mock inside."""
    ours, theirs = socket.socketpair()
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-c", KEEPER]
    env = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    with subprocess.Popen(command, stdin=theirs, env=env) as keeper, ours:
        theirs.close()
        _, fds, _, _ = socket.recv_fds(ours, 1, 1)
        assert fds, "cannot make a network namespace: this needs unshare, ip and user namespaces"
        with MockApi(socket.socket(fileno=fds[0])) as api:
            yield ["nsenter", "-t", keeper.pid, "--user", "--net", "--preserve-credentials"], api
            api.shutdown()


@pytest.fixture
def installed(fs, namespace, pytestconfig):
    """Gives the driver of a client, by its name. Its user has not told it about memoryfs yet."""
    drivers = []

    def install(name):
        kind = DRIVERS[name]
        drivers.append(kind(fs, kind.install(pytestconfig.cache), *namespace))
        return drivers[-1]

    yield install
    for driver in drivers:
        driver.close()


@pytest.fixture
def client(installed, request):
    """The client that the test's parameter names, after its user has followed the manual."""
    return installed(request.param).connect()


@pytest.fixture
def unplugged(installed):
    return installed("claude")


@pytest.fixture
def claude(unplugged):
    return unplugged.connect()
