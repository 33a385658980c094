"""Calling a wake's webhook. No fault quotes the URL, the key or the answer: each may be secret."""

import os
import re
from math import inf
from typing import TYPE_CHECKING

import trio

from memoryfs.base.refusal import Refusal
from memoryfs.triggers.wake_table import Wake

if TYPE_CHECKING:
    import httpx

_KEY_BYTES = 8192
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


async def call(wake: Wake, payload: dict[str, object]) -> str:
    """POST the payload to the webhook. Return the fault, which is empty after a success."""
    with trio.move_on_after(wake.timeout or inf):
        try:
            client = await trio.to_thread.run_sync(_client, wake, abandon_on_cancel=True)
            async with client, client.stream("POST", wake.webhook, json=payload) as response:
                advice = "; redirects are not followed" if response.is_redirect else ""
                return "" if response.is_success else f"answered {response.status_code}{advice}"
        except Refusal as refusal:
            return str(refusal)
        except Exception as error:  # A bad port or host name raises more than httpx's own errors.
            return f"could not be called: {type(error).__name__}"
    return f"gave no answer in {wake.timeout:g} s"


def _client(wake: Wake) -> "httpx.AsyncClient":
    """Make the HTTP client. Call it in a thread: the import, certificates and key take time."""
    import httpx

    headers = {"Authorization": f"Bearer {_key(wake)}"} if wake.key_file or wake.key_env else {}
    use_proxies = httpx.URL(wake.webhook).host not in _LOOPBACK
    return httpx.AsyncClient(headers=headers, timeout=None, trust_env=use_proxies)


def _key(wake: Wake) -> str:
    key = os.environ.get(wake.key_env, "")
    if wake.key_file:
        try:
            with open(os.path.expanduser(wake.key_file), errors="replace") as file:
                key = file.read(_KEY_BYTES).removeprefix("\ufeff")
        except OSError as error:
            raise Refusal(error.errno or 0, f"has no key: its file: {error.strerror}") from None
    elif wake.key_env not in os.environ:
        raise Refusal(0, "has no key: set its variable, and then unmount and mount")
    if not re.fullmatch(r"[!-~]+", key.strip()):
        source = "its file" if wake.key_file else "its variable, in the server's environment,"
        raise Refusal(0, f"has no key: {source} must hold one word of ASCII")
    return key.strip()
