"""Ordinary slips in the inbox move no money, and lose nothing that was typed."""

import json

from desk import template
from playwright.sync_api import expect
from test_pages import SIMPLE, hold, press


def held(visit):
    desk, page = visit(SIMPLE)
    desk.call("refund", amount=1750, currency="USD")
    page.goto("/requests/req-1")
    return desk, page


def shown(desk):
    return json.loads(desk.run("approvals", "show", "req-1", "--json").stdout)


def test_the_amount_comes_back_with_the_note_and_is_on_the_button(visit):
    desk, page = held(visit)
    approve = page.get_by_role("button", name="Approve")
    expect(approve).to_have_text("Approve $1,750.00")
    for typed, words in (
        ("1,200.50", "Approve $1,200.50"),
        ("99,5", "Approve $99.50"),
        ("1,200", "Approve"),
        ("$400", "Approve $400.00"),
    ):
        page.get_by_label("Amount").fill(typed)
        expect(approve).to_have_text(words)
    page.get_by_label("Note").fill("Half")
    page.get_by_role("link", name="History").click()
    page.go_back()
    expect(approve).to_have_text("Approve $400.00")
    press(page, "Approve")
    assert (shown(desk)["input"]["amount"], shown(desk)["decision"]["note"]) == (400, "Half")
    expect(page.get_by_label("Note")).to_have_value("")


def test_revoke_never_takes_the_place_of_approve(visit):
    desk, page = held(visit)
    page.get_by_label("Note").fill("Half typed")
    place = page.get_by_role("button", name="Approve").bounding_box()
    form = {name: page.locator(f"[name={name}]").input_value() for name in ("key", "version")}
    desk.run("approvals", "approve", "req-1")
    expect(page.get_by_text("Already approved by sam.")).to_be_visible()
    expect(page.get_by_label("Note")).to_be_focused()
    page.mouse.click(place["x"] + 5, place["y"] + 5)
    expect(page.get_by_role("button", name="Revoke")).to_have_count(0)
    post = "(form) => fetch('', {method: 'POST', body: new URLSearchParams(form)}).then((answer) => answer.status)"
    assert page.evaluate(post, form | {"action": "revoke"}) == 409
    assert shown(desk)["status"] == "approved"
    expect(page.get_by_label("Note")).to_have_value("Half typed")


def test_what_became_of_other_requests_on_the_order_is_above_the_buttons(visit):
    desk, page = visit(template("refunds"))
    for amount in 750, 740, 730, 720:
        hold(desk, "54980", amount, total=5000)
    desk.run("approvals", "approve", "req-1")
    desk.run("approvals", "revoke", "req-1", "--note", "Fraud")
    desk.run("approvals", "approve", "req-2", "--set", "amount=100", "--note", "Only the pegs")
    page.goto("/requests/req-4")
    expect(page.locator("#related li")).to_contain_text(["Only the pegs", "Fraud", "Refund $730.00 open"])
    for width in 1200, 360:
        page.set_viewport_size({"width": width, "height": 700})
        related = page.locator("#related").bounding_box()
        assert related["y"] + related["height"] < page.get_by_role("button", name="Approve").bounding_box()["y"]


def test_a_second_tab_cannot_approve_another_amount_unnoticed(visit):
    desk, page = held(visit)
    other = page.context.new_page()
    other.goto("/requests/req-1")
    # It does not hear of the first tab's decision in time.
    other.route(
        "**/req-1", lambda route: route.abort() if route.request.resource_type == "fetch" else route.continue_()
    )
    page.get_by_label("Amount").fill("400")
    press(page, "Approve")
    press(other, "Approve")
    expect(other.get_by_role("alert")).to_have_text("req-1 was already approved by Lead. Nothing changed.")
    assert shown(desk)["input"]["amount"] == 400


def test_a_note_outlives_a_dropped_network_and_a_colleagues_rejection(visit):
    desk, page = held(visit)
    page.get_by_label("Note").fill("A long story")
    page.route("**/req-1", lambda route: route.abort())
    expect(page.get_by_text("The inbox cannot be reached.")).to_be_visible()
    with page.expect_event("requestfailed", lambda request: request.method == "POST"):
        page.get_by_role("button", name="Approve").click(no_wait_after=True)
    page.wait_for_url("chrome-error://**")
    page.unroute("**/req-1")
    page.route("**/req-1", lambda route: route.abort() if route.request.resource_type == "fetch" else route.continue_())
    page.goto("/requests/req-1")
    desk.run("approvals", "reject", "req-1")
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_have_text("req-1 was already rejected by sam. Nothing changed.")
    expect(page.get_by_label("Note, which was not recorded")).to_have_value("A long story")


def test_a_refresh_keeps_the_focus_and_the_place(visit):
    desk, page = visit(SIMPLE)
    for amount in range(501, 525):
        desk.call("refund", amount=amount, currency="USD")
    page.reload()
    card = page.locator("#req-20")
    card.focus()
    before = card.bounding_box()["y"]
    desk.run("approvals", "reject", "req-2")
    expect(page.locator("#req-2")).to_have_count(0)
    expect(card).to_be_focused()
    assert abs(card.bounding_box()["y"] - before) < 2
