import numpy as np
import polars as pl

from playtell.signals.chat import SIGNAL
from playtell.simulation import chat_lines

STYLE = SIGNAL.fingerprint


def windows_of(events):
    learned = STYLE.learn(events)
    windows = STYLE.windows(learned, events.sample().sort("account", maintain_order=True))
    assert windows.values.shape == (windows.index.height, sum(block.width for block in STYLE.blocks(learned)))
    return windows


def test_a_person_writes_alike_on_two_accounts(events_of):
    account = np.repeat(np.arange(20), 400)
    texts = chat_lines.human_lines(account // 2, np.zeros(len(account), bool), np.random.default_rng(0))
    windows = windows_of(events_of(pl.DataFrame({"account": [f"{n:02}" for n in account], "text": texts})))
    means = windows.values.reshape(20, -1, windows.values.shape[1]).mean(axis=1)
    distances = np.linalg.norm(means[:, None] - means, axis=2) + 99 * np.eye(20)
    assert distances.argmin(axis=1).tolist() == [n ^ 1 for n in range(20)]


def test_whoever_only_greets_has_written_next_to_nothing(events_of):
    greetings = [(60 * n, line) for n, line in enumerate(["good morning", "morning all", "💜💜💜"] * 8)]
    assert windows_of(events_of({"greets": greetings})).index["weight"].item() == np.float32(2 / 24)


def test_pasted_adverts_are_no_style_and_a_lone_line_weighs_little(events_of):
    advert = "<Night Watch> is recruiting healers for Friday raids"
    typed = [(0, "hello there"), (5, "anyone up for the crypt?"), (9, "ok"), (11, "ok")]
    pasted = [(20 + n, advert) for n in range(8)]
    windows = windows_of(events_of({"both": typed + pasted, "lone": typed[:1], "pastes": pasted, "types": typed}))
    assert windows.index["account"].to_list() == ["both", "lone", "types"]
    assert windows.index.row(1)[2:] == (0, 0, np.float32(1 / 24))
    assert windows.index.row(2)[2:] == (0, 11, np.float32(4 / 24))
    assert np.array_equal(windows.values[0], windows.values[2])
