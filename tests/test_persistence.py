import copy
import io
import json
import os
import pickle
import struct
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import numkern
from numkern import (
    EnclosingBall,
    KernelDictionaryLearner,
    KernelMetricLearner,
    MultipleKernelClassifier,
    RadiusMarginClassifier,
    kernels,
    load,
    regularizers,
    save,
)
from numkern._persistence._container import VERSION, read_file, write_file
from numkern._persistence._models import rebuild
from numkern._persistence._values import decode, encode
from numkern._state import ESTIMATORS, PARAMETERS
from numkern.kernels import (
    RBF,
    AnisotropicRBF,
    Chi2,
    Laplacian,
    Linear,
    Matern,
    Polynomial,
    Spectrum,
    Tanimoto,
    kernel_bank,
)
from tests.auto.problems import frame
from tests.helpers import sequences

SAVED = Path(__file__).parent / "saved"
BLEND = ["model", "blends", 0]
GUIDE = [*BLEND, "members", 0]
NAMES = [name for name in numkern.__all__ if name[0].isupper()]
FIRST_NAMES = [name for name in NAMES if (SAVED / "v1" / f"{name}.numkern").exists()]
RADIUS, MULTIPLE = "RadiusMarginClassifier", "MultipleKernelClassifier"
BALL, METRIC, DICTIONARY = "EnclosingBall", "KernelMetricLearner", "KernelDictionaryLearner"
METHODS = ["predict", "decision_function", "score_samples", "transform", "reconstruction_error"]
METHODS += ["predict_proba", "predict_interval"]

y = np.arange(60) % 3
X = np.random.default_rng(0).random((60, 4)) + 0.6 * np.eye(3, 4)[y]
FRAME, WORDS = pd.DataFrame(X, columns=list("abcd")), np.array(["x", "é", "zz"])[y]
STACK = np.stack([RBF()(X), X @ X.T], axis=-1)
VIEWS = [slice("a", "b"), ["d", "a"], np.array([True, False, True, False]), range(1, 3), (0, -1)]
STRINGS = [*sequences(59)[0], "é\ud800\0"]
ALGEBRA = 2.0 * Matern(0.5, columns=[0]) * (Tanimoto(columns=[1]) + Linear(columns=[1, 2]))
SMALL = {"n_components": 3, "n_basis": 16, "random_state": 0}
CASES = {
    "bank": (RadiusMarginClassifier(kernel_bank(), C=10, norm=None), X, WORDS),
    "views": (RadiusMarginClassifier(kernel_bank(VIEWS), C=10), FRAME, WORDS.astype(object)),
    "anisotropic": (RadiusMarginClassifier(AnisotropicRBF(), C=10, tol=0.01), X, y == 1),
    "stack": (RadiusMarginClassifier("precomputed", C=np.int32(3)), STACK, y),
    "matrix": (MultipleKernelClassifier("precomputed", C=10), STACK[..., 0], y.astype(float)),
    "families": (
        MultipleKernelClassifier(
            (Chi2(name="χ"), Laplacian(0.5), Linear(), Polynomial(2, normalize=np.True_)),
            C=10,
            p=np.inf,
            class_weight={0: 2, np.int64(1): np.float32(0.5)},
        ),
        sparse.csr_matrix(X),
        y,
    ),
    "algebra": (
        RadiusMarginClassifier([ALGEBRA, Matern(columns=[2])], C=10),
        FRAME.assign(d="text"),
        y,
    ),
    "strings": (RadiusMarginClassifier([Spectrum(2), Spectrum(5) + Spectrum(1)], C=10), STRINGS, y),
    "string ball": (EnclosingBall(Spectrum()), STRINGS, y),
    "string metric": (KernelMetricLearner(**SMALL, kernel=Spectrum(2)), STRINGS, y),
    "rounded ball": (EnclosingBall("precomputed"), np.corrcoef(X).round(4), y),
    "rounded atoms": (
        KernelDictionaryLearner(kernel="precomputed", **SMALL),
        np.corrcoef(X).round(4),
        y,
    ),
    "auto": (numkern.AutoKernelClassifier(class_weight="balanced"), frame(60)[0], WORDS),
    "auto cells": (numkern.AutoKernelRegressor(cell_size=30, random_state=0), frame(60)[0], X),
    "raw table": (RadiusMarginClassifier(), frame(60)[0], WORDS),
    "raw and sparse": (numkern.RadiusMarginRegressor(), sparse.csr_array(X), y),
    "raw ball": (EnclosingBall(), frame(60)[0].assign(same=1), y),
    "auto copies": (numkern.AutoKernelRegressor(), X.round(), y),
    "auto twins": (numkern.AutoKernelClassifier(), np.c_[X[:20].repeat(3, 0), y], y[:20].repeat(3)),
    "auto constant": (numkern.AutoKernelRegressor(categorical_features=[0]), X, 0 * y),
    "held out": (RadiusMarginClassifier(kernel_bank(VIEWS[:2]), C="auto"), FRAME, WORDS),
    "too few to hold out": (MultipleKernelClassifier(kernel_bank(), C="auto"), X[:6], y[:6]),
    "regression": (numkern.RadiusMarginRegressor(AnisotropicRBF(), tol=0.01), X, y),
    "constant": (numkern.MultipleKernelRegressor("precomputed"), STACK, 0 * y),
    "automatic ball": (EnclosingBall("auto"), X, y),
    "dates": (MultipleKernelClassifier(RBF(), C=10), X, y.astype("datetime64[D]")),
    "ball": (EnclosingBall(RBF("median"), memory_limit="1GB"), (20 * X).astype(np.uint8), y),
    "point": (EnclosingBall(RBF("median"), nu=0), sparse.csr_array((3, 4)), None),
    "metric": (KernelMetricLearner(**SMALL, regularizer=regularizers.DPP()), FRAME, WORDS),
    "sparse metric": (KernelMetricLearner(**SMALL, threshold=1), sparse.csr_array(X), y),
    "fourier metric": (
        KernelMetricLearner(**SMALL, kernel=Laplacian(columns=[0, 2]), basis="fourier"),
        X.astype(np.float32),
        y,
    ),
    "dictionary": (KernelDictionaryLearner(3, random_state=np.random.RandomState(1)), X, y),
    "past the rank": (KernelDictionaryLearner(6, kernel=Linear(), random_state=0), X, y),
    "fourier dictionary": (
        KernelDictionaryLearner(**SMALL, kernel=AnisotropicRBF(), basis="fourier"),
        sparse.csr_matrix(X),
        y,
    ),
}
STREAMS = [c for c in CASES if hasattr(CASES[c][0], "partial_fit") and c != "rounded atoms"]
pytestmark = pytest.mark.filterwarnings("ignore:n_components=", "ignore:class_weight had")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.numkern"


def fixture(name):
    return SAVED / f"v{VERSION}" / f"{name}.numkern"


def reloaded(model, path):
    save(model, path)
    return load(path)


def assert_same(a, b, where="model"):
    """Compare types and values all the way down, so that an attribute the schema lacks shows."""
    assert type(a) is type(b), where
    if isinstance(a, np.random.RandomState):
        assert_same(a.get_state(), b.get_state(), where)
    elif sparse.issparse(a):
        assert_same(a.toarray(), b.toarray(), where)
    elif isinstance(a, np.ndarray):
        assert_array_equal(a, b, where, strict=True)
    elif isinstance(a, dict):
        assert a.keys() == b.keys(), where
        for key in a:
            assert_same(a[key], b[key], f"{where}.{key}")
    elif isinstance(a, list | tuple):
        for k, pair in enumerate(zip(a, b, strict=True)):
            assert_same(*pair, f"{where}[{k}]")
    elif hasattr(a, "__dict__"):
        assert_same(vars(a), vars(b), where)
    else:
        assert repr(a) == repr(b), where


def outputs(model, X):
    return {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}


def contents(path):
    with open(path, "rb") as file:
        return decode(*read_file(file)[1:])


def write_contents(path, saved):
    arrays = {}
    write_file(path, encode(saved, arrays), arrays)


def write_entries(path, changes, compression=zipfile.ZIP_STORED):
    """Write the ball's file, with some entries replaced."""
    with zipfile.ZipFile(fixture(BALL)) as old, zipfile.ZipFile(path, "w", compression) as new:
        for name in old.namelist():
            new.writestr(name, changes.get(name, old.read(name)))


def manifest(model=None, **changes):
    fields = {"format": "numkern", "version": VERSION, "model": model, **changes}
    return {"manifest.json": json.dumps(fields)}


def npy(descr, shape, data=b""):
    file = io.BytesIO()
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return {"0.npy": file.getvalue() + data}


@pytest.mark.parametrize("case", CASES)
def test_a_loaded_model_is_whole(case, path):
    model, X, y = CASES[case]
    model = clone(model).fit(X, y)
    loaded = reloaded(model, path)
    assert_same(model, loaded)
    assert_same(outputs(model, X), outputs(loaded, X))
    assert_same(clone(model).fit(X, y), clone(loaded).fit(X, y))


@pytest.mark.parametrize("case", STREAMS)
@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_a_stream_continues_identically(case, first, path):
    model, X, y = CASES[case]
    model = getattr(clone(model), first)(X[:30], y[:30])
    for batch in (slice(30, 40), slice(40, 50), slice(50, 60)):
        loaded = reloaded(model, path)
        assert_same(model, loaded)
        assert_same(model.partial_fit(X[batch], y[batch]), loaded.partial_fit(X[batch], y[batch]))


def test_a_model_fitted_on_pairs_is_whole(path):
    pairs = np.column_stack([np.arange(30), np.arange(30)[::-1] + 30])
    model = KernelMetricLearner(**SMALL).fit_pairs(X, pairs, y[pairs[:, 0]] == y[pairs[:, 1]])
    assert_same(model, reloaded(model, path))


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_set_output_is_kept(output, path):
    model = load(fixture(METRIC)).set_output(transform=output)
    assert_same(model, reloaded(model, path))


def test_columns_given_as_pandas_objects_come_back_as_arrays(path):
    bank = [RBF(columns=FRAME.columns[:2]), RBF(columns=FRAME.max() > 1)]
    first, second = reloaded(RadiusMarginClassifier(bank, C=10).fit(FRAME, y), path).kernels
    assert first.columns.tolist() == ["a", "b"]
    assert second.columns.tolist() == [True, True, True, False]


def test_every_public_class_has_a_tag():
    tagged = {*PARAMETERS.values(), *ESTIMATORS.values(), kernels.Kernel}
    public = [getattr(m, name) for m in (numkern, kernels, regularizers) for name in m.__all__]
    classes = {cls for cls in public if isinstance(cls, type)}
    assert classes <= tagged
    for cls in classes & set(PARAMETERS.values()):
        assert_same(cls(), decode(encode(cls(), {}), None))


@pytest.mark.parametrize(
    ("name", "version"), [*((name, 1) for name in FIRST_NAMES), *((name, 2) for name in NAMES)]
)
def test_files_of_every_version_open(name, version):
    model = load(SAVED / f"v{version}" / f"{name}.numkern")
    with np.load(SAVED / f"v{version}" / f"{name}.npz") as file:
        expected = dict(file)
    rows, labels = expected.pop("X"), expected.pop("y")
    assert type(model).__name__ == name
    for method, values in expected.items():
        if method == "predict" and values.dtype.kind != "f":
            assert_array_equal(model.predict(rows), values)
        else:  # other CPUs round differently
            assert_allclose(getattr(model, method)(rows), values, rtol=1e-6, atol=1e-7)
    if hasattr(model, "partial_fit"):
        assert model.partial_fit(rows, labels).n_samples_seen_ == 54
    assert clone(model).fit(X, y).n_iter_ >= 1


@pytest.mark.parametrize("path", sorted(SAVED.glob("v*/*-*.numkern")), ids=lambda path: path.stem)
def test_files_of_the_other_kinds_of_input_open(path):
    model = load(path)
    with np.load(path.with_suffix(".npz")) as file:
        for method in file.keys() - {"X", "y", "predict"}:
            assert_allclose(getattr(model, method)(file["X"]), file[method], rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", FIRST_NAMES)
def test_a_file_of_the_first_version_can_be_saved_again(name, path):
    model = load(SAVED / "v1" / f"{name}.numkern")
    assert not np.any(model.jitter_)
    assert_same(model, reloaded(model, path))


@pytest.mark.parametrize("name", NAMES)
def test_what_is_written_changes_only_with_the_version(name, path):
    save(load(fixture(name)), path)
    with zipfile.ZipFile(path) as new, zipfile.ZipFile(fixture(name)) as old:
        assert json.loads(new.read("manifest.json")) == json.loads(old.read("manifest.json"))


def inner(A, B):
    return A @ B.T


class OwnBall(EnclosingBall):
    pass


class OwnKernel(RBF):
    pass


class Inner(kernels.Kernel):
    def __call__(self, X, Y=None):
        return inner(X, Y)


@pytest.mark.parametrize(
    "model",
    [
        EnclosingBall(inner),
        RadiusMarginClassifier([RBF(), inner], C=10),
        EnclosingBall(OwnKernel()),
        EnclosingBall(Inner()),
        EnclosingBall(RBF() + inner),
        OwnBall(),
        make_pipeline(EnclosingBall(RBF("median"))),
        KernelMetricLearner(2, random_state=np.random.RandomState(np.random.PCG64(0))),
    ],
)
def test_what_needs_code_is_left_to_pickle(model, path):
    model = clone(model).fit(X, y)
    with pytest.raises(TypeError, match="Use pickle"):
        save(model, path)
    assert not list(path.parent.iterdir())
    assert_same(outputs(model, X), outputs(pickle.loads(pickle.dumps(model)), X))


def test_a_pipeline_is_pointed_to_its_recipe(path):
    with pytest.raises(TypeError, match=r"skops, as 'Pipelines' in docs/saving\.md"):
        save(make_pipeline(EnclosingBall(RBF("median"))).fit(X), path)


def test_mistakes_in_a_call_are_explained(path):
    model = load(fixture(BALL))
    with pytest.raises(NotFittedError, match="call fit"):
        save(EnclosingBall(RBF("median")), path)
    with pytest.raises(TypeError, match=r"save\(model, path\)"):
        save(path, model)
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        save(model, path / "model")
    with pytest.raises(OSError, match="not a file"):
        save(model, path.parent)
    model.dual_coef_ = model.dual_coef_[:, 1:]
    with pytest.raises(ValueError, match="Cannot save this model: dual_coef_"):
        save(model, path)
    with pytest.raises(FileNotFoundError):
        load(path)


@pytest.mark.parametrize("step", ["numpy.lib.format.write_array", "os.fsync", "os.replace"])
@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failed_save_leaves_the_old_file_whole(step, error, path, monkeypatch):
    def fail(*args, **kwargs):
        raise error

    path.write_bytes(b"old")
    with monkeypatch.context() as patch:
        patch.setattr(step, fail)
        with pytest.raises(error):
            save(load(fixture(BALL)), path)
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_again_keeps_a_link_and_the_permissions(path):
    path.touch(0o600)
    link = path.with_name("latest")
    link.symlink_to(path)
    save(load(fixture(BALL)), str(link))
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert isinstance(load(path), EnclosingBall)


def test_truncated_and_foreign_files_are_refused(path):
    whole, other = fixture(BALL).read_bytes(), fixture(BALL).with_suffix(".npz").read_bytes()
    for data in (*(whole[:n] for n in range(0, len(whole), 61)), pickle.dumps(RBF()), other):
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"model\.numkern.*damaged"):
            load(path)


def test_a_changed_byte_is_refused_or_harmless(path):
    whole, model, refused = fixture(BALL).read_bytes(), load(fixture(BALL)), 0
    for k in range(0, len(whole), 13):
        path.write_bytes(whole[:k] + bytes([whole[k] ^ 0x81]) + whole[k + 1 :])
        try:
            loaded = load(path)
        except ValueError:
            refused += 1
        else:
            assert_same(model, loaded)
    assert refused > len(whole) / 13 / 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (manifest(version=VERSION + 1), "Upgrade numkern"),
        (manifest(version="1"), "another format"),
        (manifest(format="other"), "another format"),
        (manifest({"this.s": {"record": {}}}), "unknown or malformed"),
        (manifest({"record": {"estimator": "this.s"}}), "missing or unknown"),
        (manifest([{"array": "0.npy"}] * 2), "missing or unknown"),
        (manifest({"objects": [[10**12], []]}), "reshape"),
        (manifest({"random_state": [{"array": "0.npy"}, 625, 0, 0.0]}), "malformed"),
        ({"manifest.json": "[" * 10**5}, "recursion"),
        (npy("<f8", (10**6, 10**6)), "does not hold the shape"),
        (npy("<f8", (2**27,)), "does not hold the shape"),
        (npy("<U0", (10**12,)), "unsupported type"),
        (npy("|O", (1,), pickle.dumps(1)), "unsupported type"),
        (npy("<U1", (1,), b"\xff" * 4), "not Unicode"),
    ],
)
def test_a_malformed_file_is_refused_before_it_allocates(changes, message, path):
    write_entries(path, changes)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()
    assert "this" not in sys.modules


def test_entries_cannot_outgrow_the_file(path):
    write_entries(path, {}, zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="compressed"):
        load(path)
    data = bytearray(fixture(BALL).read_bytes())
    struct.pack_into("<II", data, data.rindex(b"PK\1\2") + 20, 2**31, 2**31)
    path.write_bytes(data)
    with pytest.raises(ValueError, match="more bytes than it holds"):
        load(path)


def test_an_old_model_of_an_arrow_table_finds_its_columns():
    """Format 2 took the printed cells of each column for its label."""
    saved = contents(SAVED / "v2" / "AutoKernelRegressor.numkern")
    names = np.array(list("abcd"), object)
    saved["state"] |= {"feature_names_in_": names, "column_labels": "[\n  [" + names}
    with np.load(SAVED / "v2" / "AutoKernelRegressor.npz") as file:
        predicted = rebuild(saved, 2).predict(pd.DataFrame(file["X"], columns=names))
        assert_allclose(predicted, file["predict"], 1e-9)


def test_arrays_of_the_other_byte_order_load(path):
    saved = contents(fixture(DICTIONARY))
    saved["state"]["gram_"] = saved["state"]["gram_"].astype(np.dtype(float).newbyteorder())
    write_contents(path, saved)
    assert_same(load(fixture(DICTIONARY)), load(path))


def arrays_in(node):
    """Yield the holder and the key of each array."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(value, dict | list):
            yield from arrays_in(value)
        elif isinstance(value, np.ndarray) or sparse.issparse(value):
            yield node, key


@pytest.mark.parametrize(
    "name",
    [
        *NAMES,
        "auto-cells",
        "auto-kernels-cells",
        "auto-copies",
        "auto-forecast",
        "auto-forecast-cells",
        "auto-trees",
        "auto-text",
        "auto-pool",
        "classifier-raw-table",
    ],
)
def test_every_axis_of_every_array_is_checked(name, path):
    saved = contents(fixture(name))
    for holder, key in arrays_in(saved["state"]):
        array = holder[key]
        # Any number of these is valid.
        if key in ("columns", "columns_read", "keys", "donors") or not array.size:
            continue
        is_table = array.ndim == 2 and key != "metric"  # which may have any number of directions
        for wrong in (array[:-1], *([array[:, :-1]] if is_table else [])):
            holder[key] = wrong
            write_contents(path, saved)
            with pytest.raises(ValueError, match="disagrees"):
                load(path)
        holder[key] = array


def with_sparse(part, position, value):
    def change(matrix):
        getattr(matrix, part)[position] = value
        return matrix

    return change


@pytest.mark.parametrize(
    ("name", "route", "change"),
    [
        (RADIUS, ["n_support_"], lambda a: a + 1),
        (RADIUS, ["support_"], lambda a: -a),
        (RADIUS, ["support_vectors_"], lambda a: None),
        (RADIUS, ["dual_coef_"], lambda a: a * np.nan),
        (RADIUS, ["dual_coef_"], lambda a: a.tolist()),
        (RADIUS, ["term_weights"], lambda a: 0 * a),
        (RADIUS, ["n_features_in_"], lambda n: 10**12),
        (RADIUS, ["terms", -1, "columns"], lambda a: a + 1),
        (MULTIPLE, ["terms"], lambda terms: None),
        (MULTIPLE, ["terms", 1, "parameter"], lambda degree: 1e15),
        (MULTIPLE, ["terms", 2, "parameter"], lambda gamma: -gamma),
        (MULTIPLE, ["terms", 2, "measure"], lambda kind: "function"),
        (MULTIPLE, ["terms", 4, "terms", 0, "nu"], lambda nu: 2.0),
        (MULTIPLE, ["terms", 4, "terms", 1, "columns"], lambda a: a + 9),
        (MULTIPLE, ["terms", 4, "term_weights"], lambda a: -a),
        (MULTIPLE, ["input"], lambda kind: "objects"),
        (MULTIPLE, ["input"], lambda kind: "this"),
        (BALL, ["terms"], lambda terms: None),
        (BALL, ["offset_"], str),
        (BALL, ["support_vectors_"], with_sparse("indices", 0, 4)),
        (BALL, ["support_vectors_"], with_sparse("indices", 0, -1)),
        (BALL, ["support_vectors_"], with_sparse("indptr", 1, 10**6)),
        (METRIC, ["landmarks"], lambda a: None),
        (METRIC, ["output"], lambda output: "this"),
        ("auto-cells", ["encoders", 0, "column"], lambda column: 3),
        ("auto-cells", [*GUIDE, "entries"], lambda a: a + 1),
        ("auto-cells", [*GUIDE, "starts"], lambda a: a[::-1]),
        ("auto-cells", [*GUIDE, "tree", "reaches"], lambda a: 0 * a),
        ("auto-cells", [*GUIDE, "kernel", "terms", 0, "kind"], lambda kind: "this"),
        ("auto-forecast-cells", [*BLEND, "members", 1, "columns"], lambda a: a + 99),
        ("auto-forecast-cells", [*BLEND, "members"], lambda members: members[::-1]),
        ("auto-cells", ["model", "coded"], lambda a: a - 1),
        ("auto-kernels", [*GUIDE, "kernel", "terms", 2, "block"], lambda block: 1),
        ("auto-kernels", ["model", "features", 0, "columns"], lambda a: a + 1),
        ("auto-twins", ["model", "ways", "key", "columns"], lambda a: a + 99),
        ("auto-forecast", ["model", "ways", "timeline", "column"], lambda column: 99),
        ("auto-forecast", ["model", "ways", "timeline", "horizon"], lambda horizon: 0.0),
        ("auto-forecast", ["model", "bundles"], lambda a: a + 1),
        ("auto-forecast", ["model", "novelty", "surprises"], lambda a: a + 9),
        ("auto-forecast", ["distribution", "warps", 0, "target"], lambda target: 1),
        ("auto-forecast", ["distribution", "errors"], lambda errors: errors[1:]),
        ("auto-forecast", ["distribution", "support", "highs"], lambda a: -a),
        ("auto-copies", ["logits", "copies", "digests"], lambda a: a[::-1]),
        (DICTIONARY, ["gram_"], lambda a: a.astype(str)),
        (DICTIONARY, ["stream", "rows"], lambda n: -n),
    ],
)
def test_values_out_of_range_are_refused(name, route, change, path):
    saved = contents(fixture(name))
    holder = saved["state"]
    for key in route[:-1]:
        holder = holder[key]
    holder[route[-1]] = change(copy.copy(holder[route[-1]]))
    write_contents(path, saved)
    with pytest.raises(ValueError, match=r"disagrees|out of range|unknown"):
        load(path)
