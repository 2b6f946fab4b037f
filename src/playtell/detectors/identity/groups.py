"""From linked pairs to people."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from playtell.detectors.identity.presence import Presence


def linked_groups(links: Iterable[tuple[int, int]], accounts: int, presence: Presence | None = None) -> np.ndarray:
    """Each account's group from 1, or 0, given the links from the strongest down.

    Two groups join only if most of the pairs between them are linked and none of them met, so that one link cannot
    chain two people together.
    """
    links = list(links)
    linked: dict[int, set[int]] = defaultdict(set)
    for a, b in links:
        linked[a].add(b)
        linked[b].add(a)
    group = {account: account for account in linked}
    members = {account: [account] for account in linked}
    for a, b in links:
        ours, theirs = members[group[a]], members[group[b]]
        if ours is theirs:
            continue
        between = Counter(group[other] for account in ours for other in linked[account])[group[b]]
        if 2 * between <= len(ours) * len(theirs):
            continue
        if not presence or not presence.met(np.repeat(ours, len(theirs)), np.tile(theirs, len(ours))).any():
            ours += theirs
            group |= dict.fromkeys(theirs, group[a])
    people = dict.fromkeys(group[account] for account in linked if len(members[group[account]]) > 1)
    numbers = np.zeros(accounts, np.int64)
    for number, person in enumerate(people, 1):
        numbers[members[person]] = number
    return numbers
