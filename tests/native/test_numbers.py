"""Numbers with a few digits are spelt by a short cut, which must agree with repr."""

import random

from cns_bridge._native import canonical


def test_short_decimals_are_spelt_as_repr_spells_them():
    dice = random.Random(1)
    for _ in range(50_000):
        number = round(dice.uniform(-1, 1) * 10 ** dice.randint(-4, 11), dice.randint(0, 8))
        assert canonical.dumps(number, 0, 99) == repr(number).encode()


def test_the_edges_of_each_short_cut():
    for number in (0, -1, 2**63 - 1, -(2**63), 2**63, 0.0, -0.0, 1e9, 0.001, 0.00099, 999999999.999999):
        assert canonical.dumps(number, 0, 99) == repr(number).encode()
