"""Which rows are one observation, one point, one group and one fold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from numkern._holdout import Observations, Residuals, find_twins, split_units


def test_splits_keep_units_together_and_each_stratum_in_every_fit():
    units = np.append(np.tile(np.arange(30), 2), 30)
    splits = split_units(units, 3, strata=np.append(np.repeat([0, 1], 30), 2))
    assert_array_equal(np.sort(np.concatenate([held for _, held in splits])), np.arange(60))
    for train, held in splits:
        assert (len(train), len(held)) == (41, 20)
        assert not set(units[train]) & set(units[held])


def test_too_few_rows_are_not_split():
    assert split_units(np.arange(9), 3) == []


@pytest.mark.parametrize(
    ("weights", "counts"), [([3, 1, 2, 5], [4, 2, 5]), ([1.5, 0.5, 1, 2.5], [2, 1, 1])]
)
def test_whole_weights_are_counts_and_fractional_ones_importances(weights, counts):
    rows = Observations.merge(
        np.array([0, 0, 0, 1]), np.c_[[1.0, 1, 4, 4]], np.array(weights) * 1.0
    )
    assert_array_equal(rows.count, counts)
    assert_allclose(rows.means(rows.Y), [[2], [4]])
    assert_allclose(rows.mass(), [1.2, 1])


def test_equal_errors_in_one_unit_are_worth_one_observation():
    units = np.arange(30) // 3
    errors = Residuals.of(units - 4.5, np.zeros(30), np.ones(30), units)
    assert errors.observations == pytest.approx(10)
    assert errors.can_promise(np.array([0.05, 0.95]))
    assert not errors.can_promise(np.array([0.025]))
    assert_array_equal(errors.quantiles(np.zeros(1), np.array([0.25, 0.75])), [[-2.5, 2.5]])


def test_unrelated_errors_in_one_unit_are_worth_one_each(rng):
    errors = Residuals.of(
        rng.normal(size=3000), np.zeros(3000), np.ones(3000), np.arange(3000) // 3
    )
    assert errors.observations > 2700


def twins_of(points, y):
    points = np.float32(points)
    twins = find_twins(points, np.arange(points.shape[1]), y[:, None])
    return None if twins is None else twins.groups(points)


@pytest.mark.parametrize("records", [60, 20_000])
@pytest.mark.parametrize("columns", [1, 6])
@pytest.mark.parametrize("differing", ["source", "number", "both"])
def test_copies_but_for_some_columns_are_twins(records, columns, differing, rng):
    record = rng.permutation(np.arange(records).repeat(3))
    others = {"source": rng.integers(30, size=len(record)), "number": rng.normal(size=len(record))}
    extra = list(others.values()) if differing == "both" else [others[differing]]
    points = np.column_stack([*extra, rng.normal(size=(records, columns))[record]])
    groups = twins_of(points, rng.normal(size=records)[record])
    if columns == 1 and records > 60:  # one number cannot tell so many records apart
        assert groups is None
    else:
        assert len(set(zip(groups, record, strict=True))) == records
        assert len(set(groups)) > 0.95 * records


def test_a_record_may_be_listed_dozens_of_times(rng):
    record = np.arange(40).repeat(30)
    points = np.c_[rng.normal(size=(40, 4))[record], rng.normal(size=(1200, 4))]
    assert len(set(twins_of(points, rng.normal(size=40)[record]))) == 40


def test_copies_with_fewer_digits_are_twins(rng):
    X = rng.normal(size=(300, 5))
    groups = twins_of(np.vstack([X, X.round(3)]), np.tile(X[:, 0] > 0, 2) * 1.0)
    assert np.mean(groups[:300] == groups[300:]) > 0.85


def test_neighbours_lattices_and_unrelated_targets_are_no_twins(rng):
    line = rng.normal(size=(2000, 1)) + 0.01 * rng.normal(size=(2000, 4))
    lattice = np.indices([4] * 5).reshape(5, -1).T
    repeated = np.c_[rng.normal(size=(300, 5)).repeat(2, axis=0), np.arange(600)]
    assert twins_of(line, line[:, 0]) is None
    assert twins_of(lattice, lattice[:, :4].sum(axis=1) * 1.0) is None
    assert twins_of(repeated, rng.normal(size=600)) is None
