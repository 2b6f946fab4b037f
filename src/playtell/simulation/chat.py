"""Chat on two realms: people who talk to friends, traders with macros, and five kinds of program."""

import numpy as np
import polars as pl

from playtell.simulation import chat_lines
from playtell.simulation.cast import ACCOUNTS_A_PROGRAM, traits

ROWS = 200

SPAMMER, FARMER, FLUENT, RESPONDER, PARROT, KINDS = range(6)
"""Advertises on a timer; reports to its crew in code; writes like a language model; has canned answers to whispers;
says again what people have said. The third and the last are meant to be hard."""

REALMS = ("Ember", "Frost")
ZONES = ("Harbour", "Old Town", "Greenwood", "Salt Flats", "Iron Mine", "High Pass", "Sunken Temple", "Dragon Peak")
CHANNELS = ("say", "party", "guild", "trade", "whisper")
SAY, PARTY, GUILD, TRADE, WHISPER = range(len(CHANNELS))
FRIENDS = 12
MACRO_SHARE = 0.6
REPLY_SHARE = 0.35
LONGEST_VISIT = 3 * 3600.0
SAME_EVENING = 1200.0
"""People who log in within this many seconds of each other may fall into conversation."""

_SALT = 20


def generate(plays: pl.DataFrame, rows: int, everyone: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    talk = _Talk(plays, rows, everyone, rng)
    talk.converse()
    talk.trade()
    talk.run_programs()
    places = pl.Series([f"{realm}/{zone}" for realm in REALMS for zone in ZONES])
    receivers = everyone["account"].extend_constant(None, 1)
    table = {
        "account": everyone["account"].gather(talk.sender),
        "name": everyone["name"].gather(talk.sender),
        "session": plays["session"].gather(talk.play),
        "time": talk.time.round(3),
        "channel": pl.Series(CHANNELS).gather(talk.channel),
        "location": places.gather(talk.sender % len(REALMS) * len(ZONES) + talk.zone),
        "receiver": receivers.gather(np.where(talk.channel == WHISPER, talk.receiver, everyone.height)),
        "text": talk.text,
    }
    return pl.DataFrame(table).sort("time", maintain_order=True)


class _Talk:
    """Messages as arrays, play by play. Accounts are positions in the cast, and alternate between the realms."""

    def __init__(self, plays: pl.DataFrame, rows: int, everyone: pl.DataFrame, rng: np.random.Generator) -> None:
        self.plays, self.everyone, self.rng = plays, everyone, rng
        self.account = plays["account"].replace_strict(everyone["account"], range(everyone.height)).to_numpy()
        person, program = plays["person"].to_numpy(), plays["program"].to_numpy()
        chatty, pace, home, *channel_liking = traits(person, 3 + len(CHANNELS), _SALT).T
        weight = np.where(program >= 0, 1.5, 0.02 - np.log(chatty)) * rng.gamma(3, size=plays.height)
        self.counts = rng.multinomial(rows, weight / weight.sum())
        self.firsts = np.cumsum(self.counts) - self.counts
        self.play = np.repeat(np.arange(plays.height), self.counts)
        self.sender, self.person, self.program = self.account[self.play], person[self.play], program[self.play]
        self.kind = np.where(self.program >= 0, self.program % KINDS, -1)
        self.time = self._clock((3 + 1.2 * pace)[self.play])
        liking = np.cumsum(np.stack(channel_liking, axis=1) * [3, 2, 3, 0.5, 2], axis=1)
        self.channel = (rng.random(rows)[:, None] > (liking / liking[:, -1:])[self.play, :-1]).sum(axis=1)
        self.zone = ((home + rng.random(plays.height) ** 3) * len(ZONES)).astype(int)[self.play] % len(ZONES)
        friend = self.sender * FRIENDS + (rng.random(rows) ** 3 * FRIENDS).astype(int)
        # Squaring makes the first accounts of the cast everybody's friends.
        self.receiver = self._on_own_realm(traits(friend, 1, _SALT)[:, 0] ** 2)
        self.text = chat_lines.human_lines(self.person, self.kind == FLUENT, rng)

    def converse(self) -> None:
        """Some messages answer whoever logged in just before, or just after, on the same realm."""
        start, realm = self.plays["start"].to_numpy(), self.account % len(REALMS)
        order = np.lexsort((start, realm))
        partner = np.empty_like(order)
        partner[order] = order[(np.arange(len(order)) ^ 1).clip(max=len(order) - 1)]
        near = (abs(start - start[partner]) < SAME_EVENING) & (realm == realm[partner])
        near &= self.account != self.account[partner]
        eager = np.where(self.kind == RESPONDER, 0.9, REPLY_SHARE) * ~np.isin(self.kind, [SPAMMER, FARMER])
        to_answer = near * np.minimum(self.counts[partner] / self.counts.clip(min=1), 1)
        answers = self.rng.random(len(eager)) < eager * to_answer[self.play]
        reply, theirs = np.flatnonzero(answers), partner[self.play[answers]]
        asked = self.firsts[theirs] + self.rng.integers(self.counts[theirs])
        open_line = ~answers[asked] & ~np.isin(self.kind[asked], [SPAMMER, FARMER])
        reply, asked = reply[open_line], asked[open_line]
        typing = 1.5 + self.text.str.len_bytes().to_numpy()[reply] / 5 * self.rng.lognormal(0, 0.5, len(reply))
        canned = self.kind[reply] == RESPONDER
        self.time[reply] = self.time[asked] + np.where(canned, 0.4, typing)
        self.channel[asked[canned]] = WHISPER
        self.channel[reply], self.zone[reply] = self.channel[asked], self.zone[asked]
        self.receiver[reply], self.receiver[asked] = self.sender[asked], self.sender[reply]

    def trade(self) -> None:
        traders = (self.plays["role"] == "trader").to_numpy()[self.play]
        pasted = np.flatnonzero(traders & (self.rng.random(len(traders)) < MACRO_SHARE))
        self.channel[pasted], self.zone[pasted] = TRADE, 0
        self._say(pasted, chat_lines.macro_lines(self.person[pasted], self.rng))

    def run_programs(self) -> None:
        rng = self.rng
        spam, farm, canned, parrot = (np.flatnonzero(self.kind == k) for k in (SPAMMER, FARMER, RESPONDER, PARROT))
        self._on_timer(spam, jitter=0.01)
        self._say(spam, chat_lines.spam_lines(self.program[spam], rng))
        self.channel[spam], self.zone[spam] = rng.choice([TRADE, WHISPER], len(spam)), 0
        self.receiver[spam] = self._on_own_realm(rng.random(len(self.sender)))[spam]

        self._on_timer(farm, jitter=0.12)
        self._say(farm, chat_lines.numbered(pl.Series(rng.choice(chat_lines.REPORTS, len(farm)), dtype=pl.String), rng))
        self.receiver[farm] = self._crewmate(farm)
        self.channel[farm] = np.where(self.receiver[farm] == self.sender[farm], PARTY, WHISPER)
        self.zone[farm] = self.program[farm] % len(ZONES)

        self._say(canned, pl.Series(rng.choice(chat_lines.EXCUSES, len(canned)), dtype=pl.String))
        self.channel[canned] = WHISPER

        # A parrot picks up what was said a little earlier, by anyone.
        order = np.argsort(self.time, kind="stable")
        heard = np.searchsorted(self.time[order], self.time[parrot]) - rng.integers(1, 200, len(parrot))
        self._say(parrot, self.text.gather(order[heard.clip(min=0)]))

    def _say(self, rows: np.ndarray, lines: pl.Series) -> None:
        place = np.arange(len(self.text))
        place[rows] = len(self.text) + np.arange(len(rows))
        self.text = pl.concat([self.text, lines]).gather(place)

    def _clock(self, log_pause: np.ndarray) -> np.ndarray:
        """Bursts of lines with lulls between them."""
        lull = self.rng.random(len(self.play)) < 0.15
        elapsed = self._since_login(2 + self.rng.lognormal(log_pause + 2 * lull, 0.9))
        length = np.maximum(elapsed[(self.firsts + self.counts - 1)[self.play]] / LONGEST_VISIT, 1)
        return self.plays["start"].to_numpy()[self.play] + elapsed / length

    def _since_login(self, pauses: np.ndarray) -> np.ndarray:
        total = np.cumsum(pauses)
        return total - (total - pauses)[self.firsts[self.play]]

    def _on_timer(self, rows: np.ndarray, jitter: float) -> None:
        pauses = np.zeros(len(self.play))
        period = 30 + 90 * traits(self.program[rows], 1, _SALT)[:, 0]
        pauses[rows] = period * self.rng.uniform(1 - jitter, 1 + jitter, len(rows))
        self.time[rows] = self.plays["start"].to_numpy()[self.play[rows]] + self._since_login(pauses)[rows]

    def _on_own_realm(self, draw: np.ndarray) -> np.ndarray:
        """For each message, the account at this fraction of the sender's realm, and another if that is the sender."""
        realms = len(REALMS)
        realm = self.sender % realms
        size = (self.everyone.height - realm + realms - 1) // realms
        place = (draw * size).astype(int)
        return (place + (place == self.sender // realms)) % size * realms + realm

    def _crewmate(self, rows: np.ndarray) -> np.ndarray:
        """An account of the same program on the same realm, or the sender itself."""
        programs = self.everyone["program"].to_numpy()
        order = np.argsort(programs, kind="stable")
        place = np.searchsorted(programs[order], self.program[rows]) + self.rng.integers(
            ACCOUNTS_A_PROGRAM, size=len(rows)
        )
        mate, sender = order[place.clip(max=len(order) - 1)], self.sender[rows]
        return np.where((programs[mate] == self.program[rows]) & ((mate - sender) % len(REALMS) == 0), mate, sender)
