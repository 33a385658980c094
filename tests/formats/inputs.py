"""Random input for the parsers. `EXAMPLES=20000` turns the quick tests into a fuzzing run."""

import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.internal.conjecture import providers

# Hypothesis also draws the literals of our modules that are loaded. Even with `derandomize`, the
# examples would then depend on which tests have run before in this process.
assert callable(providers._get_local_constants)
providers._get_local_constants = lambda: providers._local_constants

quick = settings(
    max_examples=int(os.environ.get("EXAMPLES", 60)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

AWKWARD = [
    *("\n", "\r\n", "\r", "\n ", "\n\n", " ", "\t", "\0", "\x1b[2J", "\x0c", "\x85", "\u2028"),
    *(
        "\ufeff",
        "é",
        "日本",
        "😀",
        "İ",
        "ſ",
        ",",
        ";",
        ":",
        "<",
        ">",
        "(",
        ")",
        '"',
        "\\",
        "/",
        "@",
        ".",
    ),
    *("=?", "?=", "=?utf-8?q?a=0Ab?=", "=?utf-8?b?/w==?=", "=?x?q?=FF?=", "=?utf-16?b?2AA=?="),
    *("=?unicode_escape?q?=5Cud800?=", "=?utf-7?q?+2AA-?=", "x" * 1000, "bob", "<id@host>"),
]
NAMES = [
    *(
        "From",
        "To",
        "CC",
        "Bcc",
        "Date",
        "subject",
        "Topic",
        "Tags",
        "Priority",
        "Expect",
        "Status",
    ),
    *("Message-ID", "In-Reply-To", "References", "Supersedes", "Auto-Submitted", "X-Other"),
    *("Memoryfs-Note", "Memoryfs-Recipients", "Content-Type", "Content-Disposition"),
    "Content-Transfer-Encoding",
]
MIME_WORDS = [
    *("multipart/mixed; boundary=b", "multipart/alternative; boundary=b", "message/rfc822"),
    *("message/delivery-status", "text/html", "text/plain; charset=", "utf-16", "utf-7", "idna"),
    *(
        "base64",
        "quoted-printable",
        "x-uuencode",
        "attachment; filename=",
        "; name*=",
        "; name*0*=",
    ),
    *("utf-8''%2F", "../", "<![x", "<table><td>", "<ol start=x><li>", "&#xd800;", "<a href>"),
]


def made_of(words, most=6):
    return st.lists(st.sampled_from(words) | st.text(max_size=3), max_size=most).map("".join)


texts = made_of(AWKWARD)
_values = made_of(AWKWARD + MIME_WORDS, 4) | st.sampled_from(MIME_WORDS)
_lines = st.builds("{}: {}\n".format, st.sampled_from(NAMES) | st.sampled_from(NAMES[-3:]), _values)
_parts = st.builds("{}\n{}\n".format, st.lists(_lines, max_size=4).map("".join), _values)
messages = st.builds(
    lambda parts, rest: "--b\n".join(parts).encode() + rest,
    st.lists(_parts, min_size=1, max_size=3),
    st.binary(max_size=4),
)
