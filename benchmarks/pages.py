"""How soon the pages answer: a report of 100,000 accounts in Chromium, and the console with a million stored.

Run `python -m benchmarks.pages`. The console's database is filled directly, with 2 open cases in 100 accounts.
"""

import http.client
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import sqlalchemy as sa
from playwright.sync_api import sync_playwright

import playtell
from playtell.prose import reason
from playtell.service import access
from playtell.service.store import schema
from playtell.service.store.database import Database
from playtell.simulation import World

REPEATS = 9
A_RING, IN_RINGS = 50, 5
"""The size of a ring, and one in how many cases is in one."""

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-headless-shell")
SEARCH = """(text) => {
  const box = document.querySelector("search input"), started = performance.now();
  box.value = text;
  box.dispatchEvent(new Event("input"));
  return new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now() - started))));
}"""


def show(what: str, milliseconds: list[float]) -> None:
    print(f"{what:<34}{statistics.median(milliseconds):,.0f} ms at the median, {max(milliseconds):,.0f} ms at most")


def time_report(folder: Path, accounts: int) -> None:
    findings = playtell.scan(World(accounts, ("profiles", "chat"), rows=5 * accounts).logs(), out=folder)
    report = Path(findings.summary["report"])
    print(f"report of {accounts:,} accounts: {report.stat().st_size / 1e6:.1f} MB")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM) as browser,
    ):
        page, opened = browser.new_page(viewport={"width": 1400, "height": 900}), []
        for _ in range(REPEATS):
            page.goto("about:blank")
            started = time.perf_counter()
            page.goto(report.as_uri())
            page.locator(".case .who").wait_for()
            opened.append(1000 * (time.perf_counter() - started))
        show("opens", opened)
        page.keyboard.press("/")
        page.wait_for_timeout(300)  # A hand goes on to the first letter.
        name, account = findings.names.select("name", "account").row(-1)
        typed = [text[:end] for text in (name, account) for end in range(1, len(text) + 1)]
        show("searches, at each key", [page.evaluate(SEARCH, text) for text in typed])


def fill(db: Database, accounts: int) -> None:
    numbers = sa.select(sa.literal(1).label("n")).cte(recursive=True)
    numbers = numbers.union_all(sa.select(numbers.c.n + 1).where(numbers.c.n < accounts))
    number, now = schema.accounts.c.id, time.time()
    with db.write() as connection:
        text = sa.cast(numbers.c.n, sa.Text)
        connection.execute(
            schema.accounts.insert().from_select(["account", "name"], sa.select("id" + text, "name" + text))
        )
        named = sa.select(number, schema.accounts.c.name, schema.accounts.c.name.label("folded"), now)
        connection.execute(schema.names.insert().from_select(["account_id", "name", "folded", "seen"], named))
        found = {"question": "bots", "verdict": "clear", "score": 0.1, "provisional": False, "scored": now}
        found_for_all = sa.select(number, *map(sa.literal, found.values()), sa.literal([], sa.JSON))
        connection.execute(schema.findings.insert().from_select(["account_id", *found, "suspects"], found_for_all))
        lines = {"type": "Quotes", "title": "Lines", "caption": "", "accounts": []}
        lines |= {"quotes": [{"text": "Cheap gold, fast delivery " * 4, "when": "", "times": 1}] * 20}
        cases = []
        for at, account_id in enumerate(range(1, accounts, 50)):
            own = {"verdict": "flagged" if at % 10 == 0 else "review", "score": 0.5 + at % 997 / 2500}
            said = {"reasons": ["Repeats itself"], "grounds": [reason("Repeats itself")]}
            ring = f"bots-{at // (A_RING * IN_RINGS)}" if at % IN_RINGS == 0 else None
            rest = {"suspects": [own | said | {"account": f"id{account_id}"}], "evidence": [[lines]], "group_key": ring}
            cases.append(found | own | rest | {"account_id": account_id, "state": "open", "opened": now})
        connection.execute(schema.cases.insert(), cases)


def time_console(folder: Path, accounts: int) -> None:
    address = str(folder / "playtell.db")
    with Database(address) as db:
        fill(db, accounts)
        with db.write() as connection:
            _, key = access.create_key(connection, "admin")
    command = [sys.executable, "-m", "playtell", "serve", "--db", address, "--port=0", "--no-scoring"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            client = http.client.HTTPConnection("127.0.0.1", int(re.search(r":(\d+)$", server.stdout.readline())[1]))

            def ask(path: str, body: bytes | None = None) -> float:
                started = time.perf_counter()
                client.request("POST" if body else "GET", path, body, {"Authorization": f"Bearer {key}"})
                with client.getresponse() as reply:
                    if (text := reply.read()) and reply.status >= 400:
                        raise click.ClickException(f"{path} gave {reply.status}: {text!r}")
                return 1000 * (time.perf_counter() - started)

            chat = World(20, ("chat",), rows=20_000).logs()["chat"]
            ask("/v1/events/chat", chat.write_json().encode())
            talker = chat["account"][0]
            time.sleep(3)  # Its events are filed.
            print(f"console with {accounts:,} accounts")
            for path in (
                *("/", "/?question=bots&page=20", "/cases/next?after=500", "/cases/7", "/groups/bots-3"),
                *(f"/account?id=id{accounts // 2}", f"/account/activity?id={talker}", f"/search?q=name{accounts // 3}"),
                *("/waves", "/quality", "/search?q=name333", "/search?q=me33333"),
            ):
                ask(path)
                show(path, [ask(path) for _ in range(REPEATS)])
        finally:
            server.terminate()


@click.command()
@click.option(
    "--report", type=click.IntRange(0), default=100_000, show_default=True, help="Its accounts; 0 to skip it."
)
@click.option("--console", type=click.IntRange(0), default=1_000_000, show_default=True, help="Likewise.")
def main(report: int, console: int) -> None:
    with tempfile.TemporaryDirectory(prefix="playtell-bench-") as folder:
        if report:
            time_report(Path(folder), report)
        if console:
            time_console(Path(folder), console)


if __name__ == "__main__":
    main()
