import pytest
from service.harness import eventually

from playtell.report import write_findings


@pytest.fixture
def page(browser):
    """A page that fails its test on any script error, policy violation or request beyond the file itself."""
    context = browser.new_context(viewport={"width": 1400, "height": 900}, offline=True)
    page, problems = context.new_page(), []
    page.set_default_timeout(20_000)
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "blob:")) or problems.append(request.url))
    yield page
    context.close()
    assert not problems


@pytest.fixture
def show(page, tmp_path):
    """Write the findings and open their report at an address, once it is unpacked."""

    def show(findings, address="queue", asked=()):
        write_findings(findings, tmp_path, asked)
        page.goto("about:blank")
        page.goto(f"{(tmp_path / 'report.html').as_uri()}{'#' if address else ''}{address}")
        page.locator(".foot [role=status]:not(:empty)").wait_for(state="attached")

    return show


@pytest.fixture
def download(page, browser, downloads, tmp_path):
    """Press a button and return the file that it saves."""

    def finished():
        files = list(downloads.iterdir())
        return len(files) == 1 and files[0].suffix != ".part" and files[0].stat().st_size and files[0]

    def download(button):
        if browser.browser_type.name == "firefox":  # Its downloads do not reach Playwright as events.
            page.get_by_role("button", name=button).click()
            path = eventually(finished)
            return path.replace(tmp_path / path.name)
        with page.expect_download() as saved:
            page.get_by_role("button", name=button).click()
        path = tmp_path / saved.value.suggested_filename
        saved.value.save_as(path)
        return path

    return download
