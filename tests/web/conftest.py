import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def chromium():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("The page needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(chromium):
    """Opens a page, and fails the test if it logs an error or asks anything of another host."""
    contexts, faults = [], []

    def open_page(address, width=1280, **options):
        contexts.append(chromium.new_context(viewport={"width": width, "height": 900}, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(120_000)

        def admit(route):
            if route.request.url.startswith(address):
                return route.continue_()
            faults.append(route.request.url)
            return route.abort()

        page.route("**/*", admit)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "net::ERR_" in line.text or faults.append(line.text))
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
