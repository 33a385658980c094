"""A subject is encoded only from the first word that needs it."""

import email
import email.policy

import pytest

from memoryfs.formats import compose, mime


@pytest.mark.parametrize(
    ("subject", "plain"),
    [
        ("the build is red on ma…", b"the build is red on"),
        ("see =?utf-8?q?this?= too", b"see"),
        ("word " * 190 + "é", b"word " * 178 + b"word"),
    ],
)
def test_the_plain_start_of_a_subject_stays_plain(subject, plain):
    raw = compose.plain_message({"Subject": subject}, b"")
    assert raw.startswith(b"Subject: " + plain + b"\n =?utf-8?")
    assert mime.summary(raw).head.subject == subject
    assert email.message_from_bytes(raw, policy=email.policy.default)["Subject"] == subject
