"""The manual's recipe for ssh, with Debian's OpenSSH and no MTA."""


def test_a_question_and_its_answer_cross_under_a_key_that_runs_nothing_else(ssh_hosts):
    a, b = ssh_hosts
    to = "nobody@b.example.org,bob@b.example.org"
    asked = a.sh(f"message --box alice send {to} --expect-reply", "Is 构建 green?")

    (question,) = b.until(lambda: b.records("bob/owed"))
    assert question["from"] == "alice@a.example.org (external)"
    b.sh(f"message --box bob reply {question['id']} 'it is red'")
    a.until(lambda: len(a.records("alice/inbox")) == 2)
    replies = {each["from"].split()[0]: each for each in a.records("alice/inbox")}
    assert replies["nobody@b.example.org"]["status"] == "error"
    assert replies["bob@b.example.org"]["subject"].endswith("Is 构建 green?")
    assert replies["bob@b.example.org"]["in_reply_to"] == asked
    assert a.records("alice/waiting") == []

    said = a.sh("ssh mail-to-b.example.org 'touch ~/ran' 2>&1; echo $?", "not mail\n")
    assert "the first line must be" in said and said.endswith("65")
    assert "ran" not in b.sh("ls ~").split()
    assert "prohibited" in a.sh("! ssh -W 10.0.0.2:2222 mail-to-b.example.org 2>&1")


def test_mail_sent_during_a_partition_arrives_once_after_it_heals(ssh_hosts):
    a, b = ssh_hosts
    a.root("ip link set wire down")
    id = a.sh("message --box alice send bob@b.example.org 'across the gap'")
    notice = a.until(lambda: a.cat("alice/next"))
    assert f"{id} is delayed" in notice and "status 255" in notice
    assert b.records("bob/inbox") == []
    a.sh("memoryfs restart")
    b.sh("memoryfs unmount")

    a.root("ip link set wire up")
    a.until(lambda: a.sh("ls ~/.memoryfs/outgoing") == "")

    b.sh("memoryfs mount")
    assert [each["subject"] for each in b.records("bob/inbox")] == ["across the gap"]
    assert a.records("alice/inbox") == []
