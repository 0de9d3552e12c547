"""The inbox in headless Chromium. With HOOKGATE_TEST_SCREENSHOTS set to a folder, the demo's pages are saved there."""

import os
import sqlite3
import subprocess
from contextlib import nullcontext
from http.client import HTTPConnection

import pytest
from desk import FIELDS, INBOX, POLICY, Desk, template
from playwright.sync_api import expect
from server import running

MARKUP = "<img src=x onerror=\"document.title='run'\"><b>bold</b>"


@pytest.mark.parametrize("store", [nullcontext, running], ids=["sqlite", "postgres"])
def test_an_approver_reads_a_handoff_with_markup_and_approves_it(store, browser, tmp_path):
    with store() as server:
        desk = Desk(tmp_path, server and server.url, template("refunds"))
        token = desk.token("Lead <1>")
        with desk.serving() as (_, address):
            page = browser.new_page()
            assert page.goto(address).status == 401
            page.get_by_label("Your token").fill(token)
            page.keyboard.press("Enter")
            expect(page.get_by_text("Nothing is waiting.")).to_be_visible()

            refund = {"customer_id": "C-1", "order_id": "54980", "amount": 750}
            desk.call("get_customer", result={"customer_id": "C-1", "verified": True, "name": MARKUP})
            desk.call("lookup_order", result={"customer_id": "C-1", "total": 750}, order_id="54980")
            assert "req-1" in desk.call("process_refund", **refund)
            desk.call("escalate_to_human", result={"ticket_id": "T-1"}, **dict.fromkeys(FIELDS, MARKUP))
            page.get_by_role("link", name="Refund $750.00").press("Enter")
            expect(page.get_by_text(MARKUP, exact=True)).to_have_count(9)
            assert page.locator("img, b").count() == 0

            page.get_by_label("Note").fill("Torn tent")
            page.keyboard.press("Tab")
            page.keyboard.press("Enter")
            expect(page.get_by_text("approved by Lead <1>")).to_be_visible()
            assert desk.call("process_refund", result={"refund_id": "R-1"}, **refund) == ""
            assert '"decided_by":"Lead <1>"' in desk.run("log", "--json").stdout
            page.goto(f"{address}/overview")
            expect(page.get_by_role("row", name="refund-size – 1 – 1 – – 100%")).to_be_visible()
            page.set_viewport_size({"width": 360, "height": 700})
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            assert (
                page.request.get(f"{address}/audit.csv").body().decode("utf-8-sig") == desk.run("audit", "--csv").stdout
            )

            desk.run("token", "revoke", "Lead <1>", program=INBOX)
            assert page.reload().status == 401


def test_nothing_is_open_to_strangers_or_other_sites(browser, tmp_path):
    desk = Desk(tmp_path)
    desk.call("gift")
    token = desk.token("Lead")
    assert not any(token.encode() in file.read_bytes() for file in tmp_path.rglob("ledger*"))
    with desk.serving() as (_, address):
        page, request = browser.new_page(), f"{address}/requests/req-1"
        for path in (
            "/",
            "/requests/req-1",
            "/history",
            "/overview",
            "/audit",
            "/audit.csv",
            "/metrics",
            "/sign-in?token=guess",
        ):
            answer = page.request.get(address + path)
            assert answer.status == 401 and "gift" not in answer.text()
        assert page.request.post(request, form={"action": "approve"}).status == 401
        page.goto(request)
        page.get_by_label("Your token").fill(token)
        page.keyboard.press("Enter")
        expect(page).to_have_url(request)
        form = {"action": "reject", "key": page.locator("[name=key]").input_value()}
        assert page.request.post(request, form=form | {"key": "guess"}).status == 403
        assert page.request.post(request, form=form, headers={"Origin": "http://other.example"}).status == 403
        assert page.request.get(request, headers={"Host": "other.example"}).status == 403
        assert [
            page.request.post(request, form=form | {"action": action}).status for action in ("reject", "approve")
        ] == [200, 409]
    desk.env["CLAUDECODE"] = "1"
    assert "only a person may decide" in desk.run(program=INBOX).stderr


def test_the_demo_fits_a_phone(browser, tmp_path):
    with Desk(tmp_path, is_started=False).serving("--demo") as (link, address):
        page, folder = browser.new_page(), os.environ.get("HOOKGATE_TEST_SCREENSHOTS")
        page.goto(link)
        expect(page.locator(".queue li")).to_have_count(3)
        for width in 1200, 360:
            page.set_viewport_size({"width": width, "height": 700})
            for path in "", "requests/req-1", "history", "overview", "audit":
                assert page.goto(f"{address}/{path}").status == 200
                assert page.evaluate("document.documentElement.scrollWidth") <= width
                if folder:
                    page.screenshot(path=f"{folder}/{path.split('/')[0] or 'queue'}-{width}.png", full_page=True)
    assert not (tmp_path / "home").exists()


def test_the_overview_counts_what_was_released_as_failed(browser, tmp_path):
    desk = Desk(tmp_path, policy=POLICY.replace("max = 500", "max = 500\nrelease_when = 'result.declined'"))
    desk.call("refund", result={"declined": True}, amount=444, customer="C-1")
    desk.call("refund", amount=123, customer="C-1")
    with desk.serving() as (link, address):
        page = browser.new_page()
        page.goto(link)
        page.goto(f"{address}/overview")
        expect(page.locator("tr.total td")).to_have_text(["–", "123", "444", "–", "–", "–"])
        assert "1 more call was let through with no result seen" in page.request.get(f"{address}/audit").text()


def test_a_gap_and_an_edit_give_no_all_clear(browser, tmp_path):
    desk = Desk(tmp_path)
    desk.refund(5)
    (ledger,) = tmp_path.rglob("ledger.db")
    ledger.unlink()
    desk.run("ledger", "accept")
    desk.refund(900)
    with sqlite3.connect(ledger) as file:
        file.execute("UPDATE log SET detail = replace(detail, '900', '90')")
    with desk.serving() as (link, address), browser.new_page(base_url=address) as page:
        page.goto(link)
        for path in "/audit", "/", "/audit.csv":
            text = page.request.get(path).text()
            assert "This log has a gap, which sam accepted" in text and "entry 3 of the log was changed" in text
            assert "Each had a passing decision" not in text


def test_a_public_url_may_name_the_usual_port_and_a_new_token_ends_the_old(tmp_path):
    desk = Desk(tmp_path)
    warnings = [desk.run("token", "add", "Lead", program=INBOX).stderr for _ in range(2)]
    assert warnings == ["", "hookgate-inbox: the earlier token of Lead no longer works.\n"]
    command = [INBOX, "--listen", "127.0.0.1:0", "--url", "https://Inbox.example.com:443"]
    with subprocess.Popen(command, cwd=desk.root, env=desk.env, stdout=subprocess.PIPE, text=True) as inbox:
        try:
            connection = HTTPConnection(inbox.stdout.readline().split()[2].rstrip("."))
            connection.request("GET", "/", headers={"Host": "inbox.example.com"})
            assert connection.getresponse().status == 401
        finally:
            inbox.kill()
