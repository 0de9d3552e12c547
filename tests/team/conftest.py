import shutil
import uuid
from contextlib import ExitStack

import pytest
from desk import Desk
from playwright.sync_api import sync_playwright
from proxy import behind_tls
from server import running


@pytest.fixture(scope="module")
def server():
    with running() as server:
        yield server


@pytest.fixture
def url(server):
    name = f"test_{uuid.uuid4().hex}"
    server.sql(f"CREATE DATABASE {name}")
    return f"{server.url}/{name}"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture(params=["sqlite", "postgres behind tls"])
def visit(request, browser, tmp_path):
    """Gives a desk with this policy, and a page that is signed in to its inbox as Lead."""
    with ExitStack() as stack:

        def start(policy):
            is_shared = request.param != "sqlite"
            desk = Desk(tmp_path / "desk", request.getfixturevalue("url") if is_shared else None, policy)
            token = desk.token("Lead")
            address = (
                stack.enter_context(behind_tls(desk, tmp_path)) if is_shared else stack.enter_context(desk.serving())[1]
            )
            options = {"base_url": address, "ignore_https_errors": True, "timezone_id": "Asia/Tokyo", "locale": "en-GB"}
            page = stack.enter_context(browser.new_context(**options)).new_page()
            page.set_default_timeout(10_000)
            page.goto(f"/sign-in?token={token}")
            return desk, page

        yield start
