"""The metric learner where labels fall short: unseen classes, few pairs and few labels."""

import numpy as np
from sklearn.datasets import make_circles
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors, NeighborhoodComponentsAnalysis
from sklearn.preprocessing import FunctionTransformer

from numkern import KernelMetricLearner

from .report import row, table
from .yardsticks import load, precision_at_10

SETS = ("letter", "pendigits", "mfeat", "optdigits", "vowel", "soybean")
OTHER_SETS = ("dermatology", "ecoli", "eucalyptus", "winequality", "yeast")


def distinct_rows(data, name):
    own_file = (data / f"{name}.npz").exists()
    X, y = load(data, name) if own_file else load(data / "tables", f"clf_{name}")
    first = np.sort(np.unique(X, axis=0, return_index=True)[1])
    return X[first], y[first]


def split_classes(data, name, seed):
    """Return (X, y) for training, for other rows of its classes, and for the other classes."""
    X, y = distinct_rows(data, name)
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.unique(y))
    is_seen = np.isin(y, classes[: (len(classes) + 1) // 2])
    seen, unseen = (rng.permutation(np.flatnonzero(mask)) for mask in (is_seen, ~is_seen))
    n = min(2000, int(0.7 * len(seen)))
    return [(X[rows], y[rows]) for rows in (seen[:n], seen[n : n + 2000], unseen[:2000])]


def precision_within(embedding, y):
    """Return the precision at 10 of each row among the others, in percent."""
    nearest = NearestNeighbors(n_neighbors=10).fit(embedding).kneighbors(return_distance=False)
    return 100 * float((y[nearest] == y[:, None]).mean())


def precision(model, X, y, queries, y_query):
    return 100 * precision_at_10(model.transform(X), y, model.transform(queries), y_query)


def _unseen_and_seen(data, name, seed):
    train, test, (new, y_new) = split_classes(data, name, seed)
    models = [
        FunctionTransformer(),
        NeighborhoodComponentsAnalysis(random_state=seed),
        KernelMetricLearner(open_set=False, random_state=seed),
        KernelMetricLearner(random_state=seed),
        KernelMetricLearner(open_set=True, random_state=seed),
    ]
    models = [model.fit(*train) for model in models]
    unseen = [precision_within(model.transform(new), y_new) for model in models]
    return unseen + [precision(model, *train, *test) for model in models]


def open_set(data):
    """Precision at 10 after training on half of the classes, over five draws of them."""
    methods = ("Euclidean", "NCA", "`False`", "default", "`True`")
    table("data", *(f"{classes}: {method}" for classes in ("unseen", "seen") for method in methods))

    def measure(name):
        return np.mean([_unseen_and_seen(data, name, seed) for seed in range(5)], axis=0)

    scores = np.array([measure(name) for name in SETS])
    mean = scores.mean(axis=0)
    others = np.mean([measure(name) for name in OTHER_SETS], axis=0)
    for name, cells in zip([*SETS, "mean", "five others"], [*scores, mean, others], strict=True):
        row(name, *(f"{cell:.1f}" for cell in cells))
    gain, worst = mean[4] - mean[0], (scores[:, 4] - scores[:, 0]).min()
    print(f"\nOn unseen classes `True` gains {gain:+.2f} on Euclidean, and at least {worst:+.2f}.")


def split_rows(data, name, seed):
    """Return up to 1500 training rows and as many queries."""
    X, y = distinct_rows(data, name)
    order = np.random.default_rng(seed).permutation(len(y))
    n = min(1500, int(0.7 * len(y)))
    return X[order[:n]], y[order[:n]], X[order[n : n + 1500]], y[order[n : n + 1500]]


def draw_triplets(y, count, rng):
    """Return random anchors, each with a row of its own class and one of another."""
    anchors = rng.choice(np.flatnonzero(np.bincount(y)[y] > 1), count)
    rows = np.arange(len(y))
    nearer = [rng.choice(rows[(y == y[a]) & (rows != a)]) for a in anchors]
    return np.column_stack([anchors, nearer, [rng.choice(rows[y != y[a]]) for a in anchors]])


def draw_pairs(y, count, rng):
    """Return random pairs, and whether each is of one class."""
    first = rng.integers(len(y), size=count)
    second = (first + rng.integers(1, len(y), size=count)) % len(y)
    return np.column_stack([first, second]), y[first] == y[second]


def _gains(data, name, seed):
    split = X, y, _, _ = split_rows(data, name, seed)
    rng = np.random.default_rng(seed)
    model = KernelMetricLearner(random_state=seed)
    opened = KernelMetricLearner(open_set=True, random_state=seed)
    triplets = draw_triplets(y, 1000, rng)
    as_pairs = np.vstack([triplets[:100, :2], triplets[:100, ::2]]), np.arange(200) < 100
    scores = [
        precision(PCA(min(16, X.shape[1]), random_state=seed).fit(X), *split),
        precision(model.fit_triplets(X, triplets[:20]), *split),
        precision(opened.fit_triplets(X, triplets[:20]), *split),
        precision(model.fit_triplets(X, triplets[:100]), *split),
        precision(model.fit_pairs(X, *as_pairs), *split),
        precision(model.fit_triplets(X, triplets), *split),
        precision(model.fit_pairs(X, *draw_pairs(y, 5000, rng)), *split),
    ]
    euclidean = 100 * precision_at_10(*split)
    return [euclidean, *(score - euclidean for score in scores)]


def few_pairs(data):
    """The gain in precision at 10 over Euclidean distance from few judgements, over three seeds."""
    few = ("20 triplets", "20, open_set", "100 triplets", "100, as pairs")
    table("data", "Euclidean", "16 principal axes", *few, "1000 triplets", "5000 random pairs")
    for name in SETS:
        euclidean, *gains = np.mean([_gains(data, name, seed) for seed in range(3)], axis=0)
        row(name, f"{euclidean:.1f}", *(f"{gain:+.1f}" for gain in gains))


def thresholds(data):
    """The share of new pairs that `threshold_` judges rightly, after 100 pairs on two circles."""
    shares = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, y = make_circles(1000, noise=0.08, factor=0.5, random_state=seed)
        model = KernelMetricLearner(random_state=seed)
        embedding = model.fit_pairs(X[:500], *draw_pairs(y[:500], 100, rng)).transform(X[500:])
        pairs, similar = draw_pairs(y[500:], 5000, rng)
        u = model.scale_ * ((embedding[pairs[:, 0]] - embedding[pairs[:, 1]]) ** 2).sum(axis=1)
        best = max(np.mean((u < threshold) == similar) for threshold in u)
        shares.append([np.mean((u < model.threshold_) == similar), best])
    table("threshold", "mean of ten seeds", "worst", "best")
    for label, own in zip(("`threshold_`", "the best possible"), np.transpose(shares), strict=True):
        row(label, *(f"{share:.3f}" for share in (own.mean(), own.min(), own.max())))


def few_labels(data):
    """Precision at 10 when nine training rows in ten are marked −1, over three seeds."""

    def measure(name, seed):
        split = X, y, _, _ = split_rows(data, name, seed)
        marked = np.where(np.arange(len(y)) < len(y) // 10, y, -1)
        options = [{}, {"unlabeled": -1}, {"unlabeled": -1, "open_set": True}]
        models = [KernelMetricLearner(random_state=seed, **own).fit(X, marked) for own in options]
        return [100 * precision_at_10(*split), *(precision(model, *split) for model in models)]

    table("data", "Euclidean", "−1 as a class", "`unlabeled=-1`", "and `open_set`")
    for name in SETS[:4]:
        scores = np.mean([measure(name, seed) for seed in range(3)], axis=0)
        row(name, *(f"{score:.1f}" for score in scores))
