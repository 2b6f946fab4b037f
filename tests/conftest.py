import gc
import os
import shutil
from collections import Counter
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
# As the command line does, since imported modules hold most objects.
gc.set_threshold(100_000)

# These have few tests, and long ones. They are not first, or every worker would compile the same kernels at once.
AS_LONG_AS = {f"test_{name}.py": 30 for name in ("cluster", "cached", "scoring", "lstm", "stored_model", "everyday")}


def pytest_collection_modifyitems(items):
    """Long files first, so that the workers end together."""
    tests = Counter(item.path for item in items)
    items.sort(key=lambda item: (-AS_LONG_AS.get(item.path.name, tests[item.path]), item.path))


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
            # The shell opens a page in a third of the time, since it has no window around it.
            program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
            browser = playwright.chromium.launch(executable_path=program, args=quiet)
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
