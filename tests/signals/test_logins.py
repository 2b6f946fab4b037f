import polars as pl
import pytest

from playtell.jobs import open_job
from playtell.logs.values.identifiers import forms, masked
from playtell.signals.logins import logins_of, shared_identifiers

NOON = 1_710_000_000


@pytest.mark.parametrize(
    ("column", "spellings", "form"),
    [
        ("address", "192.0.2.7 /192.0.2.7:5001 ::ffff:192.0.2.7 192.0.2.7,10.0.0.1", ("192.0.2.7", "192.0.2", "192.0")),
        (
            "address",
            "2001:db8::7 [2001:0db8:0:0:1:2:3:4]:80 2001:db8:0:0:0:0:0:7:50002 2001:db8::",
            ("2001:db8:0:0", "2001:db8:0", "2001:db8"),
        ),
        ("address", "2001::1:2:3:4:5", ("2001:0:0:1", "2001:0:0", "2001:0")),
        ("address", "9f86d081", ("9f86d081", None, None)),
        ("address", "0.0.0.0 :: unknown n/a x.x.x.x", (None, None, None)),
        ("device", "00000000-0000-0000-0000-000000000000 undefined", (None,)),
        ("email", "a.nn+2@gmail.com ann@googlemail.com", ("ann@gmailcom",)),
        ("email", "a.nn+2@example.org", ("a.nn@example.org",)),
    ],
)
def test_spellings_of_one_identifier_agree(column, spellings, form):
    assert set(forms(column, pl.Series(spellings.split())).rows()) == {form}


def test_addresses_are_masked_and_clocks_are_not():
    line = "[10:00:00] a[/[2001:db8::7]:5] /2001:db8:0:0:0:0:0:7:50002 ip_192.0.2.7 ann@example.org Foo::bar"
    assert masked(line) == "[10:00:00] a[/[(address)]:5] /(address) ip_(address) (address) Foo::bar"


def test_a_visit_lasts_to_its_logout_and_a_failed_login_is_nobodys():
    events = [(0, "join"), (60, "quit"), (100, "login"), (200, "Login failed"), (90_000, "login"), (90_030, "logout")]
    rows = [("a", NOON + time, event, f"192.0.2.{int('fail' in event) + 1}") for time, event in events]
    with open_job([{"logins": pl.DataFrame(rows, ["account", "time", "event", "ip"], orient="row")}], {}) as job:
        logins = logins_of(job.data)
    assert (logins.visits.start - NOON).tolist() == [0, 100, 90_000]
    assert (logins.visits.end - NOON).tolist() == [60, 100, 90_030]
    assert logins.accounts.select("logins", "later", "online", "pause").row(0) == (3, 1, 90, 89_900)
    assert logins.uses["address"].select("logins", "later", "days").rows() == [(3, 1, 2)]


def test_only_identifiers_that_a_few_share_are_links():
    devices = ["pc", "pc", *"abcdef"]
    with open_job(
        [{"logins": pl.DataFrame({"account": list("abcdefgh"), "ip": "10.0.0.1", "hwid": devices})}], {}
    ) as job:
        shared = shared_identifiers(job.data, most_holders=12)
    assert shared.select("account", "kind", "holders").rows() == [("a", "device", 2), ("b", "device", 2)]
