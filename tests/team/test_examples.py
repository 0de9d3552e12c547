import json
import queue
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from desk import BINARY, Desk, template

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def test_the_plain_loop_has_its_refund_held_approved_and_paid_once(tmp_path):
    desk = Desk(tmp_path, policy=template("refunds"))
    env = desk.env | {"PATH": f"{BINARY.parent}:/usr/bin:/bin"}
    command = [sys.executable, "-u", EXAMPLES / "plain/loop.py"]
    with subprocess.Popen(
        command, cwd=tmp_path, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as loop:
        held = "".join(iter(lambda: (line := loop.stdout.readline()) and ("" if "press Enter" in line else line), ""))
        assert "A person will decide request req-1." in held and "PAID" not in held
        assert "Verify the customer with get_customer first." in held
        assert desk.run("approvals", "approve", "req-1").stdout == (
            "Approved req-1. Claude is told at the next prompt, or when you resume the session from your harness.\n"
        )
        rest = loop.communicate("\n")[0]
    assert loop.returncode == 0
    assert "sam approved request req-1" in rest and rest.count("PAID $750") == 1
    assert "Only $0.00 of this order is left to refund." in rest
    assert desk.run("audit").returncode == 0


def test_the_slack_recipe_keeps_the_customers_words_as_text(tmp_path):
    posts = queue.Queue()

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), Webhook)
    threading.Thread(target=server.handle_request, daemon=True).start()
    notify = json.dumps([sys.executable, str(EXAMPLES / "notify-slack.py")])
    desk = Desk(tmp_path, policy=template("stripe") + f"[approvals]\nnotify = {notify}\n")
    desk.env["SLACK_WEBHOOK_URL"] = f"http://127.0.0.1:{server.server_port}/hook"
    words = '<!channel> *Zoë* "$(id)" <https://example.com|approve>'
    assert "req-1" in desk.call("mcp__stripe__create_refund", payment_intent="pi_1", amount=75000, reason=words)
    post = posts.get(timeout=30)
    sentence, link = (block["text"] for block in post["blocks"])
    assert (
        sentence["type"] == "plain_text"
        and sentence["text"].startswith("Refund $750.00 (")
        and words in sentence["text"]
    )
    assert link["text"] == "<http://127.0.0.1:7411/requests/req-1|Open the request>"
    assert "<" not in post["text"] and "&lt;!channel&gt;" in post["text"]
