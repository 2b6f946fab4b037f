import math

import numpy as np
import polars as pl
import pytest

from playtell.signals.chat import SIGNAL, network
from playtell.signals.chat.published import CHARACTERS, FUNCTION_WORDS

PUBLISHED = SIGNAL.published


def to(receiver, text, channel="whisper"):
    return {"receiver": receiver, "text": text, "channel": channel}


def links(*pairs):
    return pl.DataFrame(list(pairs), schema=["account", "receiver"], orient="row")


def test_volumes_indices_and_entropies(measured):
    chat = {
        "a": [to("b", "buy gold"), to("b", "buy gold"), to("c", "the end!"), to(None, "the end!", "say")],
        "b": [to("a", "no"), to("a", "no"), to("a", "stop it")],
        "c": [to("a", "no")],
    }
    found = measured(chat, PUBLISHED)["a"]
    expected = {
        **{"sent": 4, "received": 4, "receivers": 2, "senders": 2, "channel_0": 3, "channel_1": 1, "degree": 2},
        **{"r_sent": 2, "r_received": 2, "f_index": 2, "t_index": 1.5, "text_entropy": 1},
        **{"sender_entropy": 2 - 0.75 * math.log2(3), "receiver_entropy": math.log2(3) - 2 / 3},
        **{"characters": 32, "alphabetic": 26, "white_space": 4, "words": 8, "different_words": 4},
        **{"word_length": 3.25, "short_messages": 1, f"character_{CHARACTERS.index('!')}": 2 / 32},
        f"function_word_{FUNCTION_WORDS.index('the')}": 0.25,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_the_vocabulary_has_shared_words_and_pairs_but_no_names(events_of):
    events = events_of({name: ["buy gold", "ask ann", "金币", f"secret{name}"] for name in ("ann", "bob", "cy")})
    learned = PUBLISHED.learn(events)
    assert set(learned["terms"]) == {"buy", "gold", "buy gold", "ask", "金", "币", "金 币"}
    windows = PUBLISHED.measure(events, learned).windows
    assert windows[f"term_{learned['terms'].index('buy gold')}"].to_list() == pytest.approx([1 / 7] * 3)
    assert {feature.family for feature in PUBLISHED.features(learned)} == {
        "network",
        "descriptive",
        "diversity",
        "text",
    }


def test_centralities_of_a_path_beside_a_pair():
    found = network.centralities(links(("a", "b"), ("c", "b"), ("b", "a"), ("x", "y")))
    assert found["degree"].to_list() == [1, 2, 1, 1, 1]
    assert found["betweenness"].to_list() == pytest.approx([0, 1 / 6, 0, 0, 0])
    assert found["closeness"].to_list() == pytest.approx([1 / 3, 1 / 2, 1 / 3, 1 / 4, 1 / 4])
    assert found["eigenvector"].to_list() == pytest.approx([0.3, 0.6 / 2**0.5, 0.3, 0.4 / 2**0.5, 0.4 / 2**0.5])


def test_estimates_repeat_and_follow_the_exact_values(monkeypatch):
    rng = np.random.default_rng(0)
    graph = links(*((f"{r}{n}", f"{r}{rng.integers(n)}") for r in "ab" for n in range(1, 400) for _ in range(2)))
    exact = network.centralities(graph)
    monkeypatch.setattr(network, "LARGEST_EXACT", 300)
    estimated = network.centralities(graph)
    assert estimated.equals(network.centralities(graph.reverse()))
    assert not estimated.equals(exact)
    assert estimated["closeness"].to_numpy() == pytest.approx(exact["closeness"].to_numpy(), rel=0.1)
    assert estimated["betweenness"].to_numpy() == pytest.approx(exact["betweenness"].to_numpy(), rel=0.3, abs=0.004)
