import json
import os
import signal
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from desk import BINARY, Desk


def eventually(condition):
    for _ in range(500):
        if found := condition():
            return found
        time.sleep(0.02)
    raise AssertionError("it never came true")


@contextmanager
def relay_of(desk):
    """A connection to the relay that a first refund leaves behind, and its process id."""
    assert desk.refund(1) == ""
    address = eventually(lambda: [path for path in Path(desk.state.name).glob("residents/*") if path.is_socket()])[0]
    assert address.parent.stat().st_mode & 0o777 == 0o700
    with socket.socket(socket.AF_UNIX) as stream:
        eventually(lambda: stream.connect_ex(str(address)) == 0)
        assert stream.recv(1) == b"\n"
        yield stream, struct.unpack("3i", stream.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def backends(server, url):
    query = "SELECT pid FROM pg_stat_activity WHERE application_name = 'hookgate' AND datname = current_database()"
    return server.sql(query, url).stdout.split()


def test_hooks_share_a_few_connections_which_end_with_the_state_folder(server, url, tmp_path):
    desk = Desk(tmp_path, url)
    with relay_of(desk), ThreadPoolExecutor(64) as pool:
        assert list(pool.map(lambda _: desk.refund(30), range(64))).count("") == 16
    eventually(lambda: 1 <= len(backends(server, url)) <= 4)
    # With no new sign-in possible, only a kept connection can answer.
    server.sql(f"ALTER DATABASE {url.rsplit('/')[-1]} ALLOW_CONNECTIONS false")
    assert desk.refund(30) == "481 used. Rule: day"
    desk.env["HOOKGATE_RELAY"] = "off"
    assert "not currently accepting connections" in desk.refund(30)
    server.sql(f"ALTER DATABASE {url.rsplit('/')[-1]} ALLOW_CONNECTIONS true")
    desk.state.cleanup()
    eventually(lambda: not backends(server, url))


def test_a_hook_that_dies_in_a_transaction_leaves_nothing(url, tmp_path):
    desk = Desk(tmp_path, url)
    with relay_of(desk) as (stream, _):
        for order in {"Begin": "s"}, {"Lock": 'sum day "C-1"'}, {"Query": ["DELETE FROM amounts", []]}:
            stream.sendall(json.dumps(order).encode() + b"\n")
            assert stream.recv(100) == b'"Done"\n'
    assert desk.refund(500) == "1 used. Rule: day"


def test_a_restarted_server_or_a_stuck_or_killed_relay_denies_nothing(server, url, tmp_path):
    desk = Desk(tmp_path, url)
    with relay_of(desk) as (_, relay):
        assert desk.refund(1) == ""
    server.stop()
    server.start()
    assert desk.refund(1) == ""
    for mishap in signal.SIGSTOP, signal.SIGKILL:
        os.kill(relay, mishap)
        assert desk.refund(1) == ""
    assert desk.refund(500) == "5 used. Rule: day"


def test_a_relay_that_dies_during_a_call_denies_it(server, url, tmp_path):
    desk = Desk(tmp_path, url)
    with relay_of(desk) as (stream, relay), ThreadPoolExecutor() as pool:
        stream.sendall(json.dumps({"Begin": "held"}).encode() + b"\n")
        stream.recv(100)
        waiting = pool.submit(desk.call, "refund", session="held", amount=1, customer="C-1")
        query = "SELECT 1 FROM pg_locks WHERE NOT granted"
        eventually(lambda: server.sql(query, url).stdout)
        os.kill(relay, signal.SIGKILL)
        assert (
            waiting.result()
            == "hookgate blocked this call because the relay to the shared ledger stopped answering. A retry may work."
        )


def test_the_relay_holds_nothing_of_its_callers(url, tmp_path):
    desk = Desk(tmp_path, url)
    event = {
        "hook_event_name": "PreToolUse",
        "session_id": "s",
        "tool_name": "mcp__support__get_customer",
        "tool_input": {},
    }
    assert desk.run("lock", str(BINARY), "gate", text=json.dumps(event), program="flock").returncode == 0
    with relay_of(desk):
        assert desk.run("--nonblock", "lock", "true", program="flock").returncode == 0
