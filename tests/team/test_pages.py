"""What a support lead and a controller see in the inbox."""

import csv
import json
import re
import time

import pytest
from desk import FIELDS, template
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


def hold(desk, order, amount, total=2000):
    desk.call("get_customer", result={"customer_id": "C-1", "verified": True, "address": {"city": "Tromsø"}})
    desk.call("lookup_order", result={"customer_id": "C-1", "total": total}, order_id=order)
    assert "req-" in desk.call("process_refund", customer_id="C-1", order_id=order, amount=amount)


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=re.compile(f"^{name}")).click()


def audit_rows(page, address):
    """Fetched by the page, since only the browser can find the proxy's name."""
    data = bytes(page.evaluate("async (address) => [...await (await fetch(address)).bytes()]", address))
    assert data.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(data.decode("utf-8-sig").splitlines()))


def test_each_request_has_its_own_summary_and_the_whole_customer_record(visit):
    desk, page = visit(template("refunds"))
    for order in "54980", "55107":
        hold(desk, order, 750)
    for order, issue in ("54980", "A torn tent"), ("55107", "A cracked stove"):
        desk.call(
            "escalate_to_human", result={"id": 1}, **dict.fromkeys(FIELDS, "-") | {"order_ids": [order], "issue": issue}
        )
    for request, issue in ("req-1", "A torn tent"), ("req-2", "A cracked stove"):
        page.goto(f"/requests/{request}")
        expect(page.locator("dt:text-is('Issue') + dd")).to_have_text(issue)
        expect(page.locator("dt:text-is('Address city') + dd")).to_have_text("Tromsø")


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
    expect(page.get_by_role("alert")).to_have_text(
        "`1.500` is no amount. Write it without thousands marks, as 750 stands for €750.00."
    )
    page.get_by_label("Amount").fill("600.50")
    page.get_by_role("button", name="Approve").dblclick()
    expect(page.locator("#live > p .tag")).to_have_text("not yet paid")
    expect(page.get_by_role("alert")).to_have_count(0)
    assert desk.call("refund", amount=600.5, currency="EUR", order="A-1") == ""
    page.goto("/")
    page.get_by_role("link", name="Refund €600.50 unconfirmed").click()
    press(page, "It never ran")
    press(page, "Revoke the approval")
    page.get_by_role("link", name="History").click()
    for search, status, found in (
        ("a-2", "", "req-2"),
        ("lead", "", "req-1"),
        ("", "revoked", "req-1"),
        ("", "open", "req-2"),
    ):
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
    expect(page.get_by_role("button", name="Close the case")).to_be_disabled()


def test_a_later_page_that_empties_points_to_the_first(visit):
    desk, page = visit(SIMPLE)
    for amount in range(501, 552):
        desk.call("refund", amount=amount, currency="USD")
    page.reload()
    page.get_by_role("link", name="Next page").click()
    expect(page.locator(".queue li")).to_have_count(1)
    desk.run("approvals", "reject", "req-51")
    expect(page.get_by_text("This page has emptied. Earlier pages still hold 50 requests.")).to_be_visible()


def test_a_stripe_request_is_in_words_for_a_person_with_the_buttons_after_the_reason_on_a_phone(visit):
    desk, page = visit(template("stripe"))
    denial = desk.call("mcp__stripe__create_refund", payment_intent="pi_1", amount=75000)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto("/requests/req-1")
    expect(page.get_by_role("heading", level=1)).to_have_text("Refund $750.00")
    assert denial.split(" (")[0] not in page.inner_text("main")
    button = page.get_by_role("button", name="Approve").bounding_box()["y"]
    assert page.locator("#lead").bounding_box()["y"] < button
    assert "75000" not in page.inner_text("main") and "payment_intent" not in page.inner_text("main")


def test_the_overview_counts_each_rule_and_refund_once_and_the_audit_has_its_period(visit):
    second = (
        SIMPLE.replace("version = 1", "").replace("limits.size", "limits.day")
        + 'within = "24h"\nper = "input.currency"\n'
    )
    desk, page = visit(SIMPLE + second)
    desk.call("refund", result={"id": 1}, amount=30, currency="JPY")
    for _ in range(2):
        desk.call("refund", amount=750, currency="USD")
    desk.run("approvals", "approve", "req-1")
    desk.call("refund", result={"id": 2}, amount=750, currency="USD")
    unjudged = {"hook_event_name": "PostToolUse", "session_id": "s2", "tool_use_id": "x", "tool_response": "{}"}
    desk.run(
        "gate",
        text=json.dumps(
            unjudged | {"tool_name": "mcp__support__refund", "tool_input": {"amount": 9.5, "currency": "USD"}}
        ),
    )
    page.goto("/overview")
    expect(page.locator("tr.total")).to_have_text(["All days¥30–––––", "All days$759.50–––––"])
    for rule in "size", "day":
        expect(page.get_by_role("row", name=f"{rule} – 1 – 1 – – 100%")).to_have_count(1)
    link = page.get_by_role("link", name="Download this period's audit").get_attribute("href")
    assert "The days from {} to {}.".format(*re.findall(r"=([\d-]+)", link)) in page.inner_text("main")
    rows = audit_rows(page, link)
    assert [(row["amount"], row["currency"]) for row in rows] == [("30", "JPY"), ("750", "USD"), ("9.50", "USD")]
    for period in "since=2999-01-01", "until=2020-01-01", "since=2020-01-01&through=2020-01-31":
        assert audit_rows(page, f"/audit.csv?{period}") == []


@pytest.mark.parametrize("path", ["/nowhere", "/requests/req-9", "/requests/<b>"])
def test_an_unknown_address_has_a_way_back(visit, path):
    _, page = visit(SIMPLE)
    assert page.goto(path).status == 404
    page.get_by_role("link", name="Back to the queue").click()
    expect(page.get_by_text("Nothing is waiting.")).to_be_visible()


def test_a_request_leads_with_who_how_much_why_and_the_advice(visit):
    desk, page = visit(template("refunds"))
    desk.call("get_customer", result={"customer_id": "C-1", "verified": True, "name": "Dana Whitfield"})
    desk.call("lookup_order", result={"customer_id": "C-1", "total": 900}, order_id="54980")
    desk.call("process_refund", customer_id="C-1", order_id="54980", amount=750)
    desk.call(
        "escalate_to_human", result={"id": 1}, **dict.fromkeys(FIELDS, "-") | {"recommended_action": "Refund it all"}
    )
    desk.run("approvals", "approve", "req-1", "--set", "amount=400")
    page.goto("/requests/req-1")
    expect(page.locator(".lead dt")).to_have_text(["Who", "How much", "Why", "Claude recommends", "Process refund"])
    expect(page.locator(".lead dd")).to_contain_text(
        [
            "Dana Whitfield (C-1)",
            "$400.00, lowered from $750.00",
            "Refunds over $500 need a human.",
            "Refund it all",
            "Order ID: 54980",
        ]
    )
    expect(page.locator("#history")).to_contain_text("Approved and lowered to $400.00 by sam")
    expect(page.locator("time").first).to_contain_text("GMT+9")
    expect(page.locator("svg.limit")).to_have_count(4)
    assert "{" not in page.inner_text("main")


def test_the_queue_is_searched_sorted_and_worked_through(visit):
    desk, page = visit(SIMPLE)
    for amount, name in (600, "Ana"), (900, "Ben"), (700, "Ana"), (800, "Ana"):
        desk.call("refund", amount=amount, currency="USD", customer_name=name)
    page.get_by_role("searchbox").fill("ana")
    page.get_by_label("Sort").select_option("largest")
    press(page, "Search")
    expect(page.locator(".queue a")).to_contain_text(["$800.00 open Ana", "$700.00", "$600.00"])
    page.locator(".queue a").first.click()
    for amount in "$800.00", "$700.00", "$600.00":
        expect(page.get_by_role("heading", level=1)).to_have_text(f"Refund {amount}")
        press(page, "Reject")
        page.get_by_role("link", name="Next request").click()
    expect(page.get_by_text("No waiting request is found.")).to_be_visible()


def test_trouble_comes_first_in_the_queue(visit):
    desk, page = visit(template("stripe"))

    def refund(payment, amount, **more):
        return desk.call("mcp__stripe__create_refund", payment_intent=payment, amount=amount, **more)

    refund("pi_1", 90000)
    refund("pi_2", 4000, result="Failed to create refund")
    event = {
        "hook_event_name": "PreToolUse",
        "session_id": "s1",
        "tool_use_id": "late",
        "tool_name": "mcp__stripe__create_refund",
    }
    event["tool_input"] = {"payment_intent": "pi_3", "amount": 2500}
    desk.run("gate", text=json.dumps(event))
    desk.run("approvals", "settle", "pay-4", "--never-ran")
    refund("pi_3", 2500, result={"id": "re_1", "status": "succeeded"})
    desk.run(
        "gate",
        text=json.dumps(
            event | {"hook_event_name": "PostToolUse", "tool_response": '{"id": "re_2", "status": "succeeded"}'}
        ),
    )
    page.reload()
    expect(page.get_by_role("heading", level=2)).to_have_text(
        ["Trouble that needs attention (2)", "Waiting for a decision (1)"]
    )
    expect(page.locator("#trouble .card")).to_contain_text(
        ["it ran although sam had settled it as never run", "Failed to create refund"]
    )
    page.get_by_role("link", name="Refund $40.00 unconfirmed").click()
    press(page, "It succeeded")
    expect(page.locator("#live > p .tag")).to_have_text("paid")
    page.goto("/")
    expect(page.locator("#trouble .card")).to_have_count(1)


def test_the_figures_leave_nothing_out(visit):
    desk, page = visit(SIMPLE)
    for amount in 600, 700, 800:
        desk.call("refund", amount=amount, currency="USD")
    desk.run("approvals", "approve", "req-1", "--set", "amount=550")
    desk.run("approvals", "approve", "req-2")
    desk.run("approvals", "revoke", "req-2")
    page.goto("/overview")
    expect(page.locator("tr.total")).to_have_text("All days–––$1,350.00$700.00$50.00")
    expect(page.get_by_role("row", name="size – 3 1 1 – 1 50%")).to_be_visible()
    page.goto("/overview?since=2999-01-01&through=2999-01-31")
    expect(page.get_by_role("row", name="Still waiting from before – – – $1,350.00")).to_be_visible()
    assert page.goto("/overview?since=soon").status == 400


def test_the_controller_pages_filters_compares_and_proves(visit, tmp_path):
    desk, page = visit(SIMPLE)
    desk.call("refund", amount=7, currency="EUR", order="Zoë-0")
    for number in range(1, 53):
        desk.call("refund", result={"id": number}, amount=10, currency="EUR", order=f"A-{number}")
    page.goto("/audit")
    calls = page.locator("#calls li")
    expect(calls).to_have_count(50)
    page.get_by_role("link", name="Older calls").click()
    expect(calls).to_have_count(3)
    page.get_by_role("link", name="List the unconfirmed calls").click()
    expect(calls).to_contain_text(["Refund €7.00 unconfirmed"])
    page.get_by_label("Outcome").select_option("")
    page.get_by_label("Search the calls").fill("zoe")
    press(page, "Show")
    expect(calls).to_have_count(1)
    last = audit_rows(page, "/audit.csv")[-1]
    assert last["outcome"] == "unconfirmed" and "Zoë" in last["input"]

    rows = "".join(f"A-{number};10,00;{'USD' if number == 9 else 'EUR'}\r\n" for number in range(1, 53))
    (tmp_path / "list.csv").write_text(f"Refunds in May\r\nOrder;Gross;Currency\r\n{rows}", encoding="utf-16")
    for column in "Sum", "Gross":
        page.get_by_label("The provider's CSV file").set_input_files(tmp_path / "list.csv")
        page.get_by_label("Column of ids").fill("Order")
        page.get_by_label("Column of amounts").fill(column)
        press(page, "Compare")
        if column == "Sum":
            expect(page.get_by_role("alert")).to_have_text(
                "The file was not compared, because it has no column `Sum`. Give “Column of amounts” one of: Order, Gross, Currency."
            )
    expect(page.locator("li strong")).to_have_text(["Another currency", "No payment"])

    checkpoint = desk.run("audit").stdout.split()[-1]
    page.goto("/audit")
    page.get_by_label("An earlier checkpoint").fill(checkpoint)
    press(page, "Check now")
    expect(
        page.get_by_text(f"nothing up to the earlier checkpoint was rewritten. Checkpoint: {checkpoint}")
    ).to_be_visible()
