from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

from bitao.explanation.inequalities import inequality, is_feasible, solve


def middle(_, low, high):
    if low and high:
        return (low[0] + high[0]) / 2
    return low[0] + 1 if low else high[0] - 1 if high else Fraction(0)


def random_system(rng, n_variables, size):
    """Small whole numbers, so that lines often coincide or meet in one point."""
    for _ in range(size):
        variables = rng.choice(n_variables, rng.choice([1, 2, 2, 2]), replace=False).tolist()
        weights = rng.choice([-3.0, -2, -1, 1, 2, 3], len(variables)).tolist()
        yield variables, weights, float(rng.choice([-1, 0, 0, 0, 1, 2, 3, 5])), bool(rng.random() < 0.3)


def has_room(system, n_variables):
    """By linear programming: the most that the strict inequalities can be satisfied by."""
    matrix = np.zeros((len(system), n_variables + 1))
    for row, (variables, weights, _, strict) in zip(matrix, system, strict=True):
        row[variables], row[-1] = weights, strict
    bounds = [(None, None)] * n_variables + [(0, 1)]
    result = linprog([0] * n_variables + [-1], matrix, [one[2] for one in system], bounds=bounds)
    return result.status == 0 and result.x[-1] > 1e-7


@pytest.mark.parametrize(("n_variables", "size"), [(2, 5), (2, 10), (3, 9), (4, 14), (7, 22)])
def test_agrees_with_linear_programming_and_solutions_hold_exactly(n_variables, size):
    rng, verdicts = np.random.default_rng(size), set()
    for _ in range(120):
        system = list(random_system(rng, n_variables, size))
        values = solve([inequality(*one) for one in system], middle)
        assert (values is not None) == has_room(system, n_variables), system
        verdicts.add(values is not None)
        for variables, weights, bound, strict in system if values else ():
            total = sum(int(weight) * values[v] for v, weight in zip(variables, weights, strict=True))
            assert total < bound if strict else total <= bound
    assert verdicts == {True, False}


@pytest.mark.parametrize(("strict", "feasible"), [(False, True), (True, False)])
def test_a_shared_line_is_in_both_sides_only_if_both_are_weak(strict, feasible):
    sides = [inequality((0, 1), (1.0, 0.1), 0.3, strict), inequality((1, 0), (-0.1, -1.0), -0.3, False)]
    assert is_feasible(sides) == feasible


def test_one_double_of_room_is_room():
    after = float(np.nextafter(0.1, 1))
    assert is_feasible([inequality((0,), (1.0,), after, True), inequality((0,), (-1.0,), -0.1, True)])
    assert not is_feasible([inequality((0,), (1.0,), 0.1, False), inequality((0,), (-1.0,), -after, False)])


def test_a_dense_system_does_not_explode():
    rng = np.random.default_rng(0)
    pairs = (rng.choice(6, 2, replace=False).tolist() for _ in range(150))
    system = [inequality(pair, rng.normal(size=2).tolist(), 1 + rng.random(), True) for pair in pairs]
    assert is_feasible(system)
    assert not is_feasible([*system, inequality((0,), (-1.0,), -1000.0, False)])
