"""What a support lead and a controller see in the inbox."""

import csv
import json
import time
from contextlib import ExitStack

import pytest
from desk import FIELDS, Desk, template
from playwright.sync_api import expect

SIMPLE = """version = 1
[limits.size]
title = "Refund"
tool = "refund"
amount = "input.amount"
currency = "input.currency"
max = 500
otherwise = "approve"
reason = "Ask."
"""


@pytest.fixture
def visit(browser, tmp_path):
    """Gives a desk with this policy, and a page that is signed in to its inbox."""
    with ExitStack() as stack:

        def start(policy):
            desk = Desk(tmp_path, policy=policy)
            link, address = stack.enter_context(desk.serving())
            page = stack.enter_context(browser.new_page(base_url=address))
            page.goto(link)
            return desk, page

        yield start


def hold(desk, order, amount, total=2000):
    desk.call("get_customer", result={"customer_id": "C-1", "verified": True, "address": {"city": "Tromsø"}})
    desk.call("lookup_order", result={"customer_id": "C-1", "total": total}, order_id=order)
    assert "req-" in desk.call("process_refund", customer_id="C-1", order_id=order, amount=amount)


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def test_each_request_has_its_own_summary_and_the_whole_customer_record(visit):
    desk, page = visit(template("refunds"))
    for order in "54980", "55107":
        hold(desk, order, 750)
    for order, issue in ("54980", "A torn tent"), ("55107", "A cracked stove"):
        desk.call("escalate_to_human", result={"id": 1}, **dict.fromkeys(FIELDS, "-") | {"order_ids": [order], "issue": issue})
    for request, issue in ("req-1", "A torn tent"), ("req-2", "A cracked stove"):
        page.goto(f"/requests/{request}")
        expect(page.locator("dt:text-is('issue') + dd")).to_have_text(issue)
        expect(page.locator("dt:text-is('address.city') + dd")).to_have_text("Tromsø")


def test_a_request_shows_what_has_been_refunded_now_and_is_approved_on_that(visit):
    desk, page = visit(template("refunds"))
    hold(desk, "54980", 750)
    hold(desk, "54980", 600)
    page.goto("/requests/req-2")
    page.get_by_label("Note").fill("Half typed")
    desk.run("approvals", "approve", "req-1")
    assert desk.call("process_refund", result={"id": "R-1"}, customer_id="C-1", order_id="54980", amount=750) == ""
    expect(page.get_by_text("order-total: $600.00 on top of $750.00")).to_be_visible()
    expect(page.get_by_text("This request has changed while you had it open.")).to_be_visible()
    expect(page.get_by_label("Note")).to_have_value("Half typed")
    press(page, "Approve")
    assert desk.call("process_refund", customer_id="C-1", order_id="54980", amount=600) == ""


def test_a_request_is_lowered_settled_and_revoked_and_then_found_again(visit):
    desk, page = visit(SIMPLE)
    for order in "A-1", "A-2":
        desk.call("refund", amount=750, currency="EUR", order=order)
    page.goto("/requests/req-1")
    page.get_by_label("Amount, if less than €750.00").fill("800")
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("can only be lowered")
    page.get_by_label("Amount").fill("1.500")
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_have_text("`1.500` is no amount. Write it without thousands marks, as 750 stands for €750.00.")
    page.get_by_label("Amount").fill("600.50")
    page.get_by_role("button", name="Approve").dblclick()
    expect(page.locator(".tag")).to_have_text("not yet paid")
    expect(page.get_by_role("alert")).to_have_count(0)
    assert desk.call("refund", amount=600.5, currency="EUR", order="A-1") == ""
    page.goto("/")
    page.get_by_role("link", name="Refund €600.50 unconfirmed").click()
    press(page, "It never ran")
    press(page, "Revoke the approval")
    page.get_by_role("link", name="History").click()
    for search, status, found in ("a-2", "", "req-2"), ("sam", "", "req-1"), ("", "revoked", "req-1"), ("", "open", "req-2"):
        page.get_by_role("searchbox").fill(search)
        page.get_by_label("Status").select_option(status)
        press(page, "Search")
        expect(page.locator(".queue a")).to_have_id(found)


def test_an_expired_grant_and_a_closed_case_are_called_so(visit):
    desk, page = visit(template("refunds").replace('expires = "24h"', 'expires = "1s"'))
    hold(desk, "54980", 750)
    desk.run("finish", "s1")
    for request in "req-1", "req-2":
        desk.run("approvals", "approve", request)
    time.sleep(1.1)
    page.goto("/history")
    expect(page.locator(".tag")).to_have_text(["closed", "expired"])


def test_a_case_that_closes_by_itself_says_so_on_screen(visit):
    desk, page = visit(template("refunds"))
    hold(desk, "54980", 750)
    desk.run("finish", "s1")
    page.goto("/requests/req-2")
    desk.call("escalate_to_human", result={"id": 1}, **dict.fromkeys(FIELDS, "-"))
    desk.run("gate", text=json.dumps({"hook_event_name": "Stop", "session_id": "s1"}))
    expect(page.get_by_text("closed by itself")).to_be_visible()
    expect(page.get_by_role("button", name="Close the case")).to_have_count(0)


def test_a_later_page_that_empties_points_to_the_first(visit):
    desk, page = visit(SIMPLE)
    for amount in range(501, 552):
        desk.call("refund", amount=amount, currency="USD")
    page.reload()
    page.get_by_role("link", name="Newer requests").click()
    expect(page.locator(".queue li")).to_have_count(1)
    desk.run("approvals", "reject", "req-51")
    expect(page.get_by_text("This page has emptied. Earlier pages still hold 50 requests.")).to_be_visible()


def test_a_note_survives_signing_in_again(visit):
    desk, page = visit(SIMPLE)
    desk.call("refund", amount=750, currency="USD")
    page.goto("/requests/req-1")
    page.get_by_label("Note").fill('Photo seen,\n"torn" & <wet>')
    page.context.clear_cookies()
    expect(page.get_by_text("Your sign-in has ended.")).to_be_visible()
    press(page, "Approve")
    page.get_by_label("Your token").fill(desk.token("Lead"))
    press(page, "Sign in")
    expect(page.get_by_label("Note")).to_have_value('Photo seen,\n"torn" & <wet>')
    expect(page.locator(".tag")).to_have_text("open")


def test_a_stripe_request_is_in_words_for_a_person_with_the_buttons_last_on_a_phone(visit):
    desk, page = visit(template("stripe"))
    denial = desk.call("mcp__stripe__create_refund", payment_intent="pi_1", amount=75000)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto("/requests/req-1")
    expect(page.get_by_role("heading", level=1)).to_have_text("Refund $750.00")
    assert denial.split(" (")[0] not in page.inner_text("main")
    button = page.get_by_role("button", name="Approve").bounding_box()["y"]
    assert max(card.bounding_box()["y"] for card in page.locator("section.card").all()) < button


def test_the_overview_counts_each_rule_and_refund_once_and_the_audit_has_its_period(visit):
    second = SIMPLE.replace("version = 1", "").replace("limits.size", "limits.day") + 'within = "24h"\nper = "input.currency"\n'
    desk, page = visit(SIMPLE + second)
    desk.call("refund", result={"id": 1}, amount=30, currency="JPY")
    for _ in range(2):
        desk.call("refund", amount=750, currency="USD")
    desk.run("approvals", "approve", "req-1")
    desk.call("refund", result={"id": 2}, amount=750, currency="USD")
    unjudged = {"hook_event_name": "PostToolUse", "session_id": "s2", "tool_use_id": "x", "tool_response": "{}"}
    desk.run("gate", text=json.dumps(unjudged | {"tool_name": "mcp__support__refund", "tool_input": {"amount": 9.5, "currency": "USD"}}))
    page.goto("/overview")
    expect(page.locator("tr.total")).to_have_text(["All days¥30–––", "All days$759.50–––"])
    for rule in "size", "day":
        expect(page.get_by_role("row", name=f"{rule} – 1 – 1 – 100%")).to_have_count(1)
    link = page.get_by_role("link", name="Download this period's audit").get_attribute("href")
    assert f"The days from {link.split('since=')[1]} to" in page.inner_text("main")
    rows = csv.DictReader(page.request.get(link).text().splitlines())
    assert [(row["amount"], row["currency"]) for row in rows] == [("30", "JPY"), ("750", "USD"), ("9.50", "USD")]
    assert len(page.request.get("/audit.csv?since=2999-01-01").text().splitlines()) == 1


@pytest.mark.parametrize("path", ["/nowhere", "/requests/req-9", "/requests/<b>"])
def test_an_unknown_address_has_a_way_back(visit, path):
    _, page = visit(SIMPLE)
    assert page.goto(path).status == 404
    page.get_by_role("link", name="Back to the queue").click()
    expect(page.get_by_text("Nothing is waiting.")).to_be_visible()
