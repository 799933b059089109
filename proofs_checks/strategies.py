"""Strategies that build valid cases directly.

Hypothesis draws a case's structure (size, rank, conditioning, scale) and a seed for the rest, so
that it can shrink and climb along what matters.
"""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

from numkern import RadiusMarginClassifier, theory

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def powers(low, high):
    """Numbers from 10**low to 10**high."""
    return st.floats(low, high).map(lambda exponent: 10.0**exponent)


def orthonormal(random, rows, columns):
    return np.linalg.qr(random.normal(size=(rows, columns)))[0]


def equiangular(count, cosine):
    """Return the Gram matrix of unit vectors that all meet at one angle."""
    return (1 - cosine) * np.eye(count) + cosine


@st.composite
def functions(draw):
    """Matrices whose columns are functions, which may be aligned, repeated, zero or dependent."""
    random, count = draw(generators), draw(st.integers(1, 7))
    W = random.normal(size=(draw(st.integers(1, 9)), count))
    alignment = draw(st.floats(0, 1))
    W = (1 - alignment) * W + alignment * W[:, :1] * random.choice([-1, 1], count)
    W *= draw(powers(-6, 6)) * draw(powers(0, 3)) ** random.uniform(-1, 1, count)
    W /= np.where(W.any(axis=0), np.linalg.norm(W, axis=0), 1) ** draw(st.floats(0, 1))
    oddity = draw(st.sampled_from([None, None, "repeated", "zero"]))
    if oddity:
        W[:, -1] = W[:, 0] * (oddity == "repeated")
    return W


@st.composite
def independent_functions(draw, counts=(2, 6)):
    """Independent, non-orthogonal columns, whose Gram matrix has a condition number up to 1e10."""
    random, count = draw(generators), draw(st.integers(*counts))
    singular = draw(powers(0.01, 3)) ** np.linspace(-1, 0, count)
    W = orthonormal(random, count + draw(st.integers(0, 2)), count) * singular
    lengths = draw(powers(-2, 3)) * draw(powers(0, 2)) ** random.uniform(size=count)
    return W @ orthonormal(random, count, count) * lengths


def grid_rows(random, n):
    """Return three columns that a shift by up to 2⁴⁰ does not round, and as many of each label."""
    y = np.resize([1, -1], n)
    X = random.normal(size=(n, 3)) + np.outer(y, random.uniform(0, 1, 3))
    return np.round(X * 1024) / 1024, y


@dataclass(frozen=True)
class Problem:
    """A radius-margin problem. Kernel j is the linear kernel of ``features[j]``."""

    features: list
    y: np.ndarray
    C: float = 10.0
    loss: str = "hinge"
    sample_weight: np.ndarray | None = None

    @classmethod
    def of_columns(cls, columns, y, **options):
        return cls([np.array(column, float)[:, None] for column in columns], np.array(y), **options)

    @property
    def grams(self):
        return np.stack([F @ F.T for F in self.features], axis=-1)

    @property
    def squared(self):
        return self.loss == "squared_hinge"

    @property
    def costs(self):
        return self.C * (np.ones(len(self.y)) if self.sample_weight is None else self.sample_weight)

    @property
    def options(self):
        return {"C": self.C, "loss": self.loss, "sample_weight": self.sample_weight}

    def objective(self, weights, tol=1e-8):
        return theory.radius_margin_objective(self.grams, self.y, weights, tol=tol, **self.options)

    def gradient(self, weights, tol=1e-8):
        return theory.radius_margin_gradient(self.grams, self.y, weights, tol=tol, **self.options)

    def lower_bound(self, alpha, beta):
        return theory.radius_margin_lower_bound(self.grams, self.y, alpha, beta, **self.options)

    def fit(self, **options):
        model = RadiusMarginClassifier("precomputed", C=self.C, loss=self.loss, n_jobs=1, **options)
        return model.fit(self.grams, self.y, self.sample_weight)

    def draw_weights(self, random):
        """Return positive weights under which no kernel is negligible."""
        variances = np.array([F.var(axis=0).sum() for F in self.features])
        return random.uniform(0.05, 1, len(variances)) / variances


#: Two kernels on which g has a kink at its minimum, θ = (1, 1).
KINK = Problem.of_columns([[1, -1, 0, 0], [0, 0, 1, -1]], [1, -1, 1, -1])


@st.composite
def problems(draw, definite=False, classes=2, losses=("hinge", "squared_hinge")):
    """Problems with off-centre, badly scaled kernels: `definite`, or else of any rank."""
    random, n = draw(generators), draw(st.integers(classes + 2, 10))
    labels = np.concatenate([np.arange(classes), random.integers(classes, size=n - classes)])
    kinds = ["definite"] if definite else ["definite", "low rank", "binary", "nearly singular"]
    features = []
    for kind in draw(st.lists(st.sampled_from(kinds), min_size=2, max_size=4)):
        F = random.normal(size=(n, random.integers(1, 4)))
        F[:, 0] += random.uniform(0, 2) * labels
        if kind == "binary":
            F = 1.0 * (F > 0.5)
        F[1, 0] = F[0, 0] + 1  # so that the kernel is not constant
        F += random.uniform(0, 2)
        if kind in ("definite", "nearly singular"):
            F = np.hstack(
                [F, np.diag(random.uniform(0.5, 1, n)) * (1 if kind == "definite" else 1e-4)]
            )
        features.append(F * draw(powers(-6, 6)))
    if not definite and draw(st.booleans()):
        for F in features:
            F[-1] = F[0]  # a repeated row, under either label
    y = 2 * labels - 1 if classes == 2 else labels
    weights = random.uniform(0.3, 3, n) if draw(st.booleans()) else None
    return Problem(features, y, draw(powers(-1, 1.5)), draw(st.sampled_from(losses)), weights)


@dataclass(frozen=True)
class Process:
    """Weighted points in groups, and the logarithms of a learned kernel's parameters."""

    numbers: np.ndarray  # (two scalings, points, columns)
    codes: np.ndarray
    features: np.ndarray
    Y: np.ndarray
    weights: np.ndarray
    groups: np.ndarray
    logarithms: np.ndarray

    @property
    def ridge(self):
        return np.exp(self.logarithms[0])

    @property
    def stationary(self):
        """Each stationary term's amplitude, and the scales of its numbers and of its codes."""
        return [
            (own[0], *np.split(own[1] * own[2:], [self.numbers.shape[2]]))
            for own in np.exp(self.logarithms[1:-2]).reshape(2, -1)
        ]

    @property
    def linear(self):
        """The amplitude of the features' inner product."""
        return np.exp(self.logarithms[-2])

    @property
    def slope(self):
        """The amplitude of the product in the first number, which stands for a date."""
        return np.exp(self.logarithms[-1])

    @property
    def variance(self):
        return self.linear + self.slope + sum(amplitude for amplitude, *_ in self.stationary)


@st.composite
def processes(draw):
    """Cases that float32 can solve to about four digits."""
    random, count = draw(generators), draw(st.integers(3, 25))
    columns, codes = draw(st.integers(1, 6)), draw(st.integers(0, 2))
    stationary = random.normal(size=(2, 2 + columns + codes)) / 2
    stationary[:, 1] = np.log(draw(powers(-1, 0.5)))
    return Process(
        np.float32(random.normal(size=(2, count, columns))),
        random.integers(4, size=(count, codes)),
        np.float32(random.normal(size=(count, 3)) / 2),
        np.float32(random.normal(size=(count, draw(st.integers(1, 3))))),
        draw(powers(0, 0.5)) ** random.uniform(-1, 1, count),
        random.integers(count // 2 + 1, size=count),
        np.r_[np.log(draw(powers(-1, 1))), stationary.ravel(), random.normal(size=2) / 2],
    )


@dataclass(frozen=True)
class GroupedRows:
    """Rows as a learner holds them: in shuffled groups, with the features X·coefficients."""

    X: np.ndarray
    coefficients: np.ndarray
    groups: list
    groups_per_shard: int
    stored: bool  # or else computed again on each pass

    @property
    def features(self):
        return self.X @ self.coefficients


@st.composite
def grouped_rows(draw, most):
    """Up to three groups of at `most` that many rows, in each way that a learner may hold them."""
    random, columns = draw(generators), draw(st.integers(1, 6))
    sizes = draw(st.lists(st.integers(3, 20) | st.just(most), min_size=1, max_size=3))
    groups = np.split(random.permutation(sum(sizes)), np.cumsum(sizes)[:-1])
    X = random.normal(size=(sum(sizes), columns + 1)) + 1
    coefficients = orthonormal(random, columns + 1, columns) * random.uniform(0.5, 2, columns)
    return GroupedRows(X, coefficients, groups, draw(st.integers(1, 3)), draw(st.booleans()))
