import subprocess
import sys

import pytest

STORES_UNDER_A_CONDITION = """
import numba, numpy as np
{before}
import playtell.compiled

@numba.njit
def mark(clock, fresh, broken):
    for row in range(1, len(clock)):
        if not fresh[row]:
            broken[row] = clock[row] - clock[row - 1] > 0.5

fresh = np.random.default_rng(0).random(5000) < 0.05
broken = fresh.copy()
mark(np.arange(5000) / 8, fresh, broken)
print((broken != fresh).sum())
"""


@pytest.mark.parametrize("before", ["", "numba.njit(lambda: 1)()"], ids=["first", "after other uses of Numba"])
def test_a_conditional_store_leaves_its_neighbours_alone(before):
    script = STORES_UNDER_A_CONDITION.format(before=before)
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "0\n"
