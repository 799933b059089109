"""One setting changed at a time, on ten sets: the change in the test score, in points.

The classifier starts from the bank at C = 10, and the metric from its functions alone.
"""

import numpy as np

from numkern import KernelDictionaryLearner, KernelMetricLearner, RadiusMarginClassifier
from numkern.kernels import RBF, kernel_bank

from ..report import row, table
from .claims import precision
from .codes import linear_accuracy
from .study import split, spread

ROWS = {"sonar": 140, "heart": 180, "ionosphere": 230, "wdbc": 380}
ROWS |= dict.fromkeys(("splice", "spambase", "magic", "mfeat", "pendigits", "letter"), 600)
WIDTHS = {f"width={width}": {"kernel": RBF("median", width)} for width in (0.4, 1.6)}
CLASSIFIER = {
    "C=1": {"C": 1},
    "C=3": {"C": 3},
    "C=100": {"C": 100},
    "squared hinge": {"loss": "squared_hinge"},
    "no width 0.25": {"kernels": kernel_bank()[1:]},
    "also width 0.125": {"kernels": [RBF("median", 0.125), *kernel_bank()]},
    "no polynomials": {"kernels": kernel_bank()[:5]},
}
METRIC = WIDTHS | {f"scale × {factor}": {"scale": factor} for factor in (0.03, 0.1, 0.3, 3)}
METRIC |= {f"strength={strength}": {"strength": strength} for strength in (0.002, 0.2)}
METRIC |= {"scale × 0.1, strength=0.2": {"scale": 0.1, "strength": 0.2}}
METRIC |= {name: {"regularizer": name} for name in ("von_neumann", "frobenius", "hilbert_norm")}
DICTIONARY = WIDTHS | {"no regulariser": {"regularizer": None}, "strength × 0.1": {"strength": 0.1}}


def classifier(data, name, change, seed):
    X, y, *test = split(data, name, ROWS[name], seed, 1000)
    model = RadiusMarginClassifier(kernel_bank(), C=10).set_params(**CLASSIFIER.get(change, {}))
    return {"score": 100 * model.fit(X, y).score(*test)}


def metric(data, name, change, seed):
    X, y, *test = split(data, name, ROWS[name], seed, 1000)
    model, options = (
        KernelMetricLearner(open_set=False, random_state=seed),
        dict(METRIC.get(change, {})),
    )
    if "scale" in options:  # a multiple of what "auto" gives
        K = RBF("median", 0.8)(X)
        options["scale"] *= 1000 / (K.diagonal().mean() - K.mean())
        options.setdefault("strength", 0.02)
    model.set_params(**options).fit(X, y)
    return {"score": precision(model.transform, X, y, *test), "coherence": model.coherence_}


def dictionary(data, name, change, seed):
    X, y, X_test, y_test = split(data, name, ROWS[name], seed, 1000)
    options = dict(DICTIONARY.get(change, {}))
    if "strength" in options:  # a multiple of what "auto" gives
        options["strength"] *= 0.1 / (len(X) // 10)
    model = KernelDictionaryLearner(random_state=seed, **options).fit(X)
    score = linear_accuracy(model.transform(X), y, model.transform(X_test), y_test)
    return {"score": score, "coherence": model.coherence_}


def scale_on_many_rows(data, seed):
    """Return the precision on 5000 rows of letter, at multiples of the default scale."""
    X, y, *test = split(data, "letter", 5000, seed)
    model = KernelMetricLearner(open_set=False, random_state=seed).fit(X, y)
    usual, result = model.scale_, {"default": precision(model.transform, X, y, *test)}
    for factor in (0.3, 0.1):
        model.set_params(scale=factor * usual, strength=0.02).fit(X, y)
        result[f"scale × {factor}"] = precision(model.transform, X, y, *test)
    return result


def run(study):
    table("estimator", "change", "mean", "worst set", "best set", "coherence")
    for measure, changes in ((classifier, CLASSIFIER), (metric, METRIC), (dictionary, DICTIONARY)):
        results = {}
        for change in ("default", *changes):
            each = [study.repeat(measure, name, change) for name in ROWS]
            result = results[change] = {key: np.array([r[key] for r in each]) for key in each[0]}
            gains = result["score"] - results["default"]["score"]
            ends = np.argsort(gains.mean(axis=1))[[0, -1]]
            cells = [spread(gains.mean(axis=0))]
            cells += [f"{spread(gains[k])} ({list(ROWS)[k]})" for k in ends]
            if change == "default":
                cells = [f"score {spread(result['score'].mean(axis=0))}", "", ""]
            coherence = spread(result["coherence"].mean(axis=0), 2) if "coherence" in result else ""
            row(measure.__name__, change, *cells, coherence)
    result = study.repeat(scale_on_many_rows)
    table("data", *result)
    row("letter, 5000", *map(spread, result.values()))
