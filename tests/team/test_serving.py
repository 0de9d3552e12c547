"""The inbox as a service: behind Debian's nginx with TLS, probed and scraped."""

import re
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from desk import Desk
from playwright.sync_api import expect


@contextmanager
def proxying(folder, port, address):
    """With the server block that the docs give."""
    block = re.search(r"```nginx\n(.*?)```", (Path(__file__).parents[2] / "docs/inbox.md").read_text(), re.DOTALL)[1]
    block = block.replace("443", f"127.0.0.1:{port}").replace("/etc/ssl/inbox", f"{folder}/inbox")
    temporary = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}}"
        f"http {{ access_log off; {temporary} {block.replace('http://127.0.0.1:7411', address)} }}"
    )
    certificate = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=inbox.localhost -keyout inbox.key -out inbox.crt"
    subprocess.run(["openssl", *certificate.split()], cwd=folder, check=True, capture_output=True)
    with subprocess.Popen(["/usr/sbin/nginx", "-e", "stderr", "-c", folder / "nginx.conf"]) as nginx:
        try:
            while not (folder / "pid").exists():
                assert nginx.poll() is None
                time.sleep(0.05)
            yield
        finally:
            nginx.terminate()


def test_two_people_approve_through_a_tls_proxy(browser, url, tmp_path):
    policy = 'version = 1\n[rules.gift]\ntool = "gift"\nrequire = "false"\notherwise = "approve"\nreason = "Ask."\n'
    desk = Desk(tmp_path / "desk", url, policy + 'approvers = { count = 2, role = "finance" }')
    desk.call("gift")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    public = f"https://inbox.localhost:{port}"
    with desk.serving("--url", public) as (_, address), proxying(tmp_path, port, address):
        for name, role, words in [
            ("Lead", "support", "which the token of Lead lacks"),
            ("Controller", "finance", "still needs 1 approver with the role finance"),
            ("Treasurer", "finance", "not yet run"),
        ]:
            assert "req-1" in desk.call("gift")
            with browser.new_page(ignore_https_errors=True) as page:
                page.goto(f"{public}/requests/req-1")
                page.get_by_label("Your token").fill(desk.token(name, "--role", role))
                page.keyboard.press("Enter")
                page.get_by_role("button", name="Approve").click()
                expect(page.get_by_text(words)).to_be_visible()
                expect(page).to_have_url(f"{public}/requests/req-1")
                assert [(cookie["secure"], cookie["httpOnly"]) for cookie in page.context.cookies()] == [(True, True)]
    assert desk.call("gift") == ""


def test_health_follows_the_ledger_and_metrics_need_their_token(browser, server, url, tmp_path):
    desk = Desk(tmp_path, url)
    desk.call("gift")
    desk.call("get_customer", result={"id": "C-1"})
    desk.refund(12.5)
    token = desk.token("Prometheus", "--metrics")
    with desk.serving() as (_, address), browser.new_page(base_url=address) as page:

        def scrape(bearer):
            return page.request.get("/metrics", headers={"Authorization": f"Bearer {bearer}", "Host": "10.0.0.7"})

        assert scrape("guess").status == page.request.get(f"/sign-in?token={token}").status == 401
        lines = scrape(token).text().splitlines()
        assert 'hookgate_requests{status="open"} 1' in lines
        assert 'hookgate_period_amount{currency="",stage="unconfirmed"} 12.5' in lines
        assert page.request.get("/healthz").text() == "ok\n"
        server.stop()
        try:
            assert page.request.get("/healthz").status == 503
        finally:
            server.start()
        assert page.request.get("/healthz").status == 200
