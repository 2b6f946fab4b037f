import polars as pl
import pytest

from playtell.jobs import open_job
from playtell.signals.redaction import Mentions

LONG = "The Most Honourable Keeper of the Seven Keys"
NAMES = {"1": "Al", "2": "[clan]Dark Lord", "3": "小明", "4": LONG, "5": "Player", "6": "me too", "me": "Al Capone"}
TABLES = {
    "chat": pl.DataFrame({"account": list(NAMES), "name": NAMES.values(), "text": "hi", "receiver": "lurker"}),
    "profiles": pl.DataFrame({"account": ["me", "9"], "screen_name": ["myself", "x_ray"]}),
}


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("ask AL about the alarm", "ask [player] about the alarm"),
        ("[clan]Dark Lord's sword", "[player]'s sword"),
        ("请问小明在吗", "请问[player]在吗"),
        ("cc @stranger, 请问＠某人", "cc [player], 请问[player]"),
        ("he wrote <al> my secret", "he wrote [another player's words]"),
        ("see example.com/X_Ray and lurker", "see example.com/[player] and [player]"),
        (f"hail {LONG}!", "hail [player]!"),
        ("me, @myself and Al Capone, but me too", "me, @myself and Al Capone, but [player]"),
        ("a player, and x_r…", "a [player], and …"),
    ],
)
def test_other_players_are_taken_out(text, redacted):
    with open_job([TABLES], {}) as job:
        assert Mentions.among([job.data], [text]).redacted(text, "me") == redacted
