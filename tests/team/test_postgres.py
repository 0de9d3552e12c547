import hashlib
import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from desk import BINARY, Desk
from server import PASSWORD


def test_64_parallel_refunds_from_two_folders_honour_one_total(url, tmp_path):
    desks = [Desk(tmp_path / name, url) for name in "ab"]
    with ThreadPoolExecutor(64) as pool:
        answers = list(pool.map(lambda turn: desks[turn % 2].refund(30), range(64)))
    assert sorted(answers) == [""] * 16 + ["480 used. Rule: day"] * 48


def test_a_session_resumes_on_another_machine(url, tmp_path):
    first, second = (Desk(tmp_path / name, url) for name in "ab")
    first.call("get_customer", result={"id": "C-1\0"})
    first.grant_gift(approver=second)
    assert second.call("gift") == ""
    assert "req-2" in first.call("gift")
    assert "customer" in second.run("approvals", "show", "req-2").stdout


def test_unrelated_customers_do_not_wait_for_each_other(url, tmp_path):
    desk = Desk(tmp_path, url)
    assert desk.run("ledger", "create").returncode == 0
    key = int.from_bytes(hashlib.sha256(b'sum day "C-1"').digest()[:7], "big")
    with subprocess.Popen(["psql", url, "-XAtq"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        print(f"SELECT pg_advisory_lock({key});", file=holder.stdin, flush=True)
        holder.stdout.readline()
        assert desk.refund(5, "C-2") == ""
        assert desk.refund(5, "C-1").endswith("did not answer in time. A retry may work.")


def test_stopping_the_server_lets_nothing_unrecorded_through_and_loses_no_grant(server, url, tmp_path):
    desk = Desk(tmp_path, url)
    desk.grant_gift()
    with ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(desk.refund, 1) for _ in range(300)]
        futures[20].result()
        server.stop()
    try:
        answers = [future.result() for future in futures]
        assert "cannot be reached" in answers[-1]
        assert all(answer.endswith("A retry may work.") and PASSWORD not in answer for answer in answers if answer)
        assert desk.call("Read", file_path=".env") == "This would read .env. No. Rule: secrets"
        assert desk.call("Read", file_path="a.txt") == ""
    finally:
        server.start()
    assert 0 < answers.count("") <= int(desk.refund(501).split()[0]) < 300
    assert desk.call("gift") == ""


def test_the_password_is_never_shown(url, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hung = f"postgres://owner:{PASSWORD}@127.0.0.1:{silent.getsockname()[1]}/a"
        for number, (address, cause) in enumerate([
            (hung, "did not answer in time. A retry may work."),
            (url.replace(PASSWORD, PASSWORD + "x"), "password authentication failed"),
            (url.replace(PASSWORD, f"a@{PASSWORD}"), "is not a usable URL"),
            (f"{url}&password={PASSWORD}", "is not a usable URL"),
            (url.replace(f":{PASSWORD}", ""), "password missing"),
            (url.replace("postgres:", "mysql:"), "is not a usable URL"),
        ]):  # fmt: skip
            answer = Desk(tmp_path / str(number), address).refund(5)
            assert cause in answer and PASSWORD not in answer
    desk = Desk(tmp_path / "log", url)
    event = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Bash"}
    desk.run("gate", text=json.dumps(event | {"tool_input": {"command": "psql $HOOKGATE_LEDGER -f .env > out"}}))
    log = desk.run("log", "--json").stdout
    assert "psql" in log and PASSWORD not in log


def test_tls(server, url, tmp_path):
    desk = Desk(tmp_path, f"{url}?sslmode=require")
    assert desk.refund(5).endswith("server does not support TLS. Ask the user to check HOOKGATE_LEDGER.")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    names = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    server.run("sh", "-ec", f"""
        {request} -subj /CN=ca -keyout ca.key -out ca.crt; {request} -subj /CN=other -keyout other.key -out other.crt
        {request} -subj /CN=db -CA ca.crt -CAkey ca.key {names} -keyout data/server.key -out data/server.crt""")  # fmt: skip
    server.sql("ALTER SYSTEM SET ssl = on")
    server.stop()
    server.start()
    desk.run("ledger", "create")
    assert desk.refund(5) == ""
    for authority, is_trusted in ("ca", True), ("other", False):
        desk.env["HOOKGATE_LEDGER"] = f"{url}?sslmode=verify-full&sslrootcert={server.folder}/{authority}.crt"
        assert (desk.refund(5) == "") == is_trusted
    server.run(
        "sh",
        "-ec",
        f"{request} -subj /CN=db -addext subjectAltName=IP:127.0.0.1 -keyout data/server.key -out data/server.crt",
    )
    server.stop()
    server.start()
    desk.env["HOOKGATE_LEDGER"] = f"{url}?sslmode=verify-full&sslrootcert={server.folder}/data/server.crt"
    assert desk.refund(5) == ""
    desk.env["HOOKGATE_LEDGER"] = desk.env["HOOKGATE_LEDGER"].replace("127.0.0.1", "localhost")
    assert desk.refund(5).endswith("Ask the user to check HOOKGATE_LEDGER.")


def test_the_gate_role_can_queue_and_use_a_grant_but_not_grant_or_rewrite(server, url, tmp_path):
    owner = Desk(tmp_path / "owner", url)
    owner.run("ledger", "create")
    logins = "CREATE ROLE agents LOGIN PASSWORD 'a' IN ROLE hookgate_gate; CREATE ROLE leads LOGIN PASSWORD 'l' IN ROLE hookgate_approver;"
    assert server.sql(owner.run("ledger", "roles").stdout + logins, url).stderr == ""
    gate, lead = (Desk(tmp_path / login, url.replace(f"owner:{PASSWORD}", login)) for login in ("agents:a", "leads:l"))
    assert gate.call("get_customer", result={"id": "C-1"}) == gate.refund(5) == ""
    gate.call("gift")
    assert "row-level security" in gate.run("approvals", "approve", "req-1").stderr
    gate.env["PATH"] = lead.env["PATH"] = ""
    assert "The calls that need the ledger are denied." in lead.run("doctor").stdout
    assert "The ledger works." in gate.run("doctor").stdout
    with socket.create_server(("127.0.0.1", 0)) as taken:
        started = gate.run(
            "--listen", f"127.0.0.1:{taken.getsockname()[1]}", program=BINARY.with_name("hookgate-inbox")
        )
    assert started.stderr.startswith(
        "hookgate-inbox: nobody will be able to decide a request, because the shared ledger"
    )
    elsewhere = Desk(tmp_path / "elsewhere", f"{server.url}/owner".replace(f"owner:{PASSWORD}", "agents:a"))
    assert elsewhere.refund(5).endswith("It has no tables yet: its owner must run `hookgate ledger create`.")
    gate.grant_gift(approver=lead)
    assert gate.call("gift") == ""
    for statement in [
        *(f"DELETE FROM {table}" for table in ("log", "steps", "amounts")),
        "UPDATE log SET verdict = 'pass'",
        "UPDATE requests SET fingerprint = 'other'",
        "UPDATE steps SET kind = 'approved'",
        "INSERT INTO approvers VALUES ('me', 'digest', 0)",
    ]:
        assert "permission denied" in server.sql(statement, gate.env["HOOKGATE_LEDGER"]).stderr, statement
    assert "row-level security" in gate.run("approvals", "settle", "req-1", "--never-ran").stderr


def test_the_roles_of_release_1_go_on_after_the_owner_has_migrated(server, url, tmp_path):
    old = Path(__file__).parent.parent / "cli/release-1"
    policy = (old / "hookgate.toml").read_text()
    for role in "gate", "approver":
        server.sql(f"CREATE ROLE hookgate_{role}")
        server.sql(f"CREATE ROLE old_{role} LOGIN PASSWORD 'p' IN ROLE hookgate_{role}")
    assert server.sql((old / "postgres/ledger.sql").read_text(), url).stderr == ""
    gate, lead = (
        Desk(tmp_path / role, url.replace(f"owner:{PASSWORD}", f"old_{role}:p"), policy)
        for role in ("gate", "approver")
    )
    refund = {"customer_id": "C-1", "order_id": "55107"}
    assert gate.call("process_refund", **refund, amount=600).endswith(
        "It still has format 1, and is unchanged: its owner must run `hookgate ledger create`."
    )
    assert Desk(tmp_path / "owner", url).run("ledger", "create").stdout == "The shared ledger is ready.\n"
    lead.env["HOOKGATE_TOKEN"] = (old / "postgres/token").read_text().strip()
    for desk, command in [
        (gate, "claim req-2"),
        (lead, "settle req-2 --never-ran"),
        (lead, "revoke req-2"),
        (lead, "approve req-4 --set amount=750"),
    ]:
        assert desk.run("approvals", *command.split()).stderr == "", command
    assert gate.call("process_refund", result={"id": "R-1"}, **refund, amount=750) == ""
    shown = json.loads(lead.run("approvals", "show", "req-4", "--json").stdout)
    assert (shown["outcome"], shown["decision"]["by"]) == ("succeeded", "Support lead")


def test_a_sqlite_ledger_is_copied_whole(url, tmp_path):
    desk = Desk(tmp_path)
    desk.call("get_customer", result={"id": "C-1"})
    desk.refund(400)
    desk.grant_gift()
    views = [("log", "--json"), ("audit", "--json"), ("approvals", "show", "req-1")]
    before = [desk.run(*view).stdout for view in views]
    desk.env["HOOKGATE_LEDGER"] = url
    assert desk.run("ledger", "copy").stdout == (
        "Copied 26 rows, and retired the SQLite ledger. Now set HOOKGATE_LEDGER for every gate, and "
        "`shared_ledger = true` under [gate] in the policy.\n"
    )
    assert [desk.run(*view).stdout for view in views] == before
    assert (desk.refund(101), desk.call("gift")) == ("400 used. Rule: day", "")
    assert "req-2" in desk.call("gift")


def test_a_copied_ledger_is_retired_and_one_that_could_not_be_is_not(url: str, tmp_path: Path) -> None:
    desk, late = Desk(tmp_path / "desk"), Desk(tmp_path / "late")
    for each in desk, late:
        each.call("get_customer", result={"id": "C-1"})
        each.grant_gift()
    file = next(tmp_path.glob("desk/**/ledger.db"))
    before = file.read_bytes()

    def copy(source: Desk) -> str:
        return source.run(f"HOOKGATE_LEDGER={url}", BINARY, "ledger", "copy", program="env").stderr

    assert copy(desk) == ""
    retired = f"the ledger {file} was retired by `hookgate ledger copy`. Set HOOKGATE_LEDGER to the database that it was copied to."
    assert desk.call("gift") == f"hookgate blocked this call because {retired}"
    assert copy(desk) == f"hookgate: {retired}\n"
    after = file.read_bytes()
    file.write_bytes(before)
    assert "has lost entries" in desk.call("gift")
    file.write_bytes(after)
    assert "What the shared ledger counted is missing" in desk.run("ledger", "accept").stdout
    assert "req-2" in desk.call("gift")

    assert "already in use" in copy(late)
    assert late.call("gift") == ""


@pytest.mark.skipif(os.geteuid() != 0, reason="it mounts another nsswitch.conf, in a namespace of its own")
def test_a_host_that_only_an_nss_module_knows_is_found(url, tmp_path):
    desk = Desk(tmp_path, url.replace("127.0.0.1", "ledger.localhost") + "?sslmode=disable")
    desk.env["HOOKGATE_RELAY"] = "off"
    (tmp_path / "nsswitch.conf").write_text("hosts: myhostname\npasswd: systemd\n")
    script = 'mount --bind nsswitch.conf /etc/nsswitch.conf && exec env "$1" "$0" ledger create'

    def create(variable):
        return desk.run("--mount", "sh", "-c", script, BINARY, variable, program="unshare")

    assert create("-uHOME").stdout == "The shared ledger is ready.\n"
    without_getent = create("PATH=/nowhere")
    assert without_getent.returncode == 1 and "cannot be reached" in without_getent.stderr
