from playtell.pictures import Quotes
from playtell.signals.chat import SIGNAL

NOON = 1_767_614_400.0


def test_a_suspect_is_shown_with_its_messages_hours_and_partners(events_of):
    def lines(text, receiver, count, start=NOON):
        return [{"time": start + 30 * n, "text": text, "receiver": receiver} for n in range(count)]

    events = events_of(
        {"spam": lines("Ann, buy gold", "ann", 3) + lines("hi", "bob", 1), "ann": lines("no", "spam", 1)}
        | {"bob": lines("look", "ann", 2, NOON + 3600), "far": lines("hm", "bob", 1)}
    )
    pictures = SIGNAL.meter.illustrate(events, {}, ["spam", "nobody"], ["bob"])
    assert list(pictures) == ["spam"]
    repeated, in_a_row, hours, _, network = pictures["spam"]
    quote = repeated.quotes[0]
    assert quote.text == "Ann, buy gold"
    assert (quote.times, quote.when, len(in_a_row.quotes)) == (3, "2026-01-05 12:00:00", 4)
    assert hours.own[12] == hours.other[13] == 1
    assert network.names_others
    assert network.nodes == ["spam", "ann", "bob"]
    assert {frozenset(edge[:2]) for edge in network.edges} == {frozenset(pair) for pair in ((0, 1), (0, 2), (1, 2))}


def test_bare_text_gives_quotes_alone(events_of):
    pictures = SIGNAL.meter.illustrate(events_of({"a": ["x" * 10_000, "y", "z"]}), {}, ["a"], [])["a"]
    assert [type(picture) for picture in pictures] == [Quotes]
    assert len(pictures[0].quotes[0].text) < 300
