import os
import shutil
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
# Test processes share the cores, where the threads of BLAS and PyTorch would only spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["PLAYTELL_IDENTIFIER_KEY"] = "or the service would write one in the home folder"


@pytest.fixture(scope="session")
def real_data():
    """Third-party logs, which are not part of the project."""
    folder = Path(os.environ.get("PLAYTELL_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real logs here: set PLAYTELL_DATA")
    return folder


@pytest.fixture(scope="session")
def cluster():
    from service.harness import Cluster

    postgres = Cluster()
    postgres.start()
    yield postgres
    postgres.crash()
    shutil.rmtree(postgres.folder)


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    """Where Firefox saves files."""
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="session")
def launched(downloads):
    """Each browser by name. It starts when it is first needed, and serves all later tests."""
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

    @cache
    def launch(name):
        if name == "chromium":
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        else:  # This channel drives a stock Firefox, by WebDriver BiDi.
            program = shutil.which("firefox-esr") or shutil.which("firefox")
            browser = playwright.firefox.launch(
                channel="moz-firefox", executable_path=program, downloads_path=downloads
            )
        return stack.enter_context(browser)

    with sync_playwright() as playwright, ExitStack() as stack:
        yield launch


@pytest.fixture(params=["chromium", "firefox"])
def browser(request, launched):
    return launched(request.param)
