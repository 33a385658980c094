"""A lead in Claude Code, with one worker in Codex and one in Gemini CLI, all live at once."""

import json
import os
import re

import pytest

from tests.client.test_every_client import address, before


@pytest.mark.timeout(300)
def test_three_clients_share_a_board_reserved_files_notes_and_mail(installed, fs):
    claude, codex, gemini = (installed(name).connect() for name in ("claude", "codex", "gemini"))
    project, seen = claude.project, {}

    def task(subject):
        return next(each for each in fs.records("web-shop/tasks") if each["subject"] == subject)

    def reply(client, subject, text):
        return lambda: client.shell(f"message reply {task(subject)['id']} '{text}'")

    def gemini_works():
        seen["who"] = [json.loads(line) for line in (fs / "who.json").read_text().splitlines()]
        seen["gemini"] = gemini.play(
            gemini.shell("message pick"),
            gemini.write(project / "schema.sql", "by gemini"),
            gemini.shell("memory cat tables.md"),
            gemini.write(project / "queries.sql", "by gemini"),
            lambda: gemini.shell(f"message send {task('schema')['holder']} 'please add an index'"),
            reply(gemini, "queries", "see queries.sql"),
            unasked=True,
        )

    def codex_works():
        seen["codex"] = codex.play(
            codex.shell("message pick"),
            codex.shell("message reserve schema.sql --why 'new tables'"),
            codex.shell("memory write tables.md 'carts have one owner'"),
            before(gemini_works, codex.write(project / "schema.sql", "by codex")),
            reply(codex, "schema", "see schema.sql"),
        )

    lead = claude.play(
        claude.shell("message task web-shop schema"),
        claude.shell("message task web-shop queries"),
        before(codex_works, claude.shell("message tasks web-shop")),
        seat="lead",
    )

    first, second = address(seen["codex"][0]), address(seen["gemini"][0])
    clients = {each["box"]: each["client"] for each in seen["who"] if each.get("client")}
    assert clients == {"lead": "claude", first: "codex"}
    assert f"lead (busy), {first} (busy)" in seen["gemini"][0].text
    _, (_, denial), (_, note), *_ = seen["gemini"][-1].results
    assert first in denial and "new tables" in denial
    assert "carts have one owner" in note
    assert re.search(f"From: {second}.*please add an index", seen["codex"][-1].text, re.S)
    assert sorted(os.listdir(project)) == ["queries.sql", "schema.sql"]
    assert (project / "schema.sql").read_text() == "by codex\n"
    assert [task(subject)["state"] for subject in ("schema", "queries")] == ["done", "done"]
    both = f"From: {second}.*see queries.sql.*From: {first}.*see schema.sql"
    assert re.search(both, lead[-1].text, re.S)
