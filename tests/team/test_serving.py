"""The inbox as a service: behind Debian's nginx with TLS, probed and scraped."""

import re

from desk import Desk
from playwright.sync_api import expect
from proxy import behind_tls


def test_two_people_approve_through_a_tls_proxy(browser, url, tmp_path):
    policy = 'version = 1\n[rules.gift]\ntool = "gift"\nrequire = "false"\notherwise = "approve"\nreason = "Ask."\n'
    desk = Desk(tmp_path / "desk", url, policy + 'approvers = { count = 2, role = "finance" }')
    desk.call("gift")
    with behind_tls(desk, tmp_path) as public:
        for name, role, words in [
            ("Lead", "support", "which the token of Lead lacks"),
            ("Controller", "finance", "It still needs 1 approver with the role finance"),
            ("Treasurer", "finance", "not yet run"),
        ]:
            assert "req-1" in desk.call("gift")
            with browser.new_page(ignore_https_errors=True) as page:
                page.goto(f"{public}/requests/req-1")
                page.get_by_label("Your token").fill(desk.token(name, "--role", role))
                page.keyboard.press("Enter")
                approve = page.get_by_role("button", name="Approve")
                if role == "finance":
                    approve.click()
                expect(page.locator("[value=approve]:enabled")).to_have_count(0)
                expect(page.get_by_text(re.compile(words))).to_be_visible()
                expect(page).to_have_url(f"{public}/requests/req-1")
                assert [(cookie["secure"], cookie["httpOnly"]) for cookie in page.context.cookies()] == [(True, True)]
    assert desk.call("gift") == ""


def test_a_sign_in_that_expires_keeps_the_page_and_what_was_typed(browser, url, tmp_path):
    desk = Desk(tmp_path / "desk", url)
    desk.call("gift")
    token = desk.token("Lead")
    with (
        behind_tls(desk, tmp_path, "--sign-in-lasts", "3s") as public,
        browser.new_page(ignore_https_errors=True) as page,
    ):

        def sign_in():
            page.get_by_label("Your token").fill(token)
            page.keyboard.press("Enter")

        page.goto(f"{public}/history?search=gift")
        sign_in()
        expect(page).to_have_url(f"{public}/history?search=gift")
        page.locator(".queue a").click()
        page.get_by_label("Note").fill('Photo seen,\n"torn" & <wet>')
        expect(page.get_by_text("Your sign-in has ended.")).to_be_visible(timeout=10_000)
        page.get_by_role("button", name="Approve").click()
        sign_in()
        expect(page.get_by_label("Note")).to_have_value('Photo seen,\n"torn" & <wet>')
        expect(page.locator(".tag")).to_have_text("open")
        for elsewhere in "//other.example", "/\\other.example", "https://other.example/":
            page.goto(f"{public}/sign-in?token={token}&next={elsewhere}")
            expect(page).to_have_url(f"{public}/")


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
