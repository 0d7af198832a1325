import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, cli, tmp_path):
    """Opens the page of some paths and flags. It must ask for nothing else and raise no error."""
    context = browser.new_context(
        offline=True,
        viewport={"width": 1280, "height": 900},
        permissions=["clipboard-read", "clipboard-write"],
    )
    page, problems = context.new_page(), []
    address = (tmp_path / "page.html").as_uri()
    page.on("pageerror", problems.append)
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.url == address or problems.append(request.url))

    def open_page(*words):
        assert cli("report", *words, "--html", tmp_path / "page.html").status == 0
        page.goto("about:blank")
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert problems == []
