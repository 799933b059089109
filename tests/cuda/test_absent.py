"""Asking for a GPU that is not there."""

import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import numkern
from numkern.backends import cuda as entry
from numkern.kernels import RBF
from tests.cuda.test_device import MODELS, outputs
from tests.cuda.test_device_input import Foreign
from tests.cuda.test_estimators import data, stops_short
from tests.marks import SIMULATED, each

pytestmark = [pytest.mark.skipif(SIMULATED, reason="the simulator is a device"), stops_short]


@pytest.fixture(autouse=True)
def nothing_installed(monkeypatch, require=entry._require_gpu):
    monkeypatch.setattr(entry, "_require_gpu", require)  # the stand-in replaces it
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setitem(sys.modules, "numba_cuda", None)


def install(monkeypatch, name, **members):
    monkeypatch.setitem(
        sys.modules, name, SimpleNamespace(__spec__=ModuleSpec(name, None), **members)
    )


@each(MODELS)
def test_fit_names_the_missing_packages(model):
    model = clone(model)
    with pytest.raises(
        ValueError, match=r"CuPy and numba-cuda are not installed.*cuda12 or cuda13"
    ):
        model.fit(*data(20))
    assert not hasattr(model, "n_features_in_")


def test_fit_names_the_one_missing_package(monkeypatch):
    install(monkeypatch, "cupy")
    with pytest.raises(ValueError, match=": numba-cuda is not installed"):
        clone(MODELS[0]).fit(*data(20))


def test_fit_passes_on_what_the_driver_says(monkeypatch):
    def count():
        raise RuntimeError("cudaErrorNoDevice")

    install(monkeypatch, "numba_cuda")
    install(
        monkeypatch, "cupy", cuda=SimpleNamespace(runtime=SimpleNamespace(getDeviceCount=count))
    )
    with pytest.raises(ValueError, match=r"finds no GPU.*cudaErrorNoDevice.*nvidia-smi"):
        clone(MODELS[0]).fit(*data(20))


@each(MODELS)
def test_a_saved_model_runs_on_the_cpu_and_says_so(model, tmp_path):
    X, y = data(40)
    model = clone(model).set_params(device="cpu").fit(X, y)
    expected = outputs(model, X)
    numkern.save(model.set_params(device="cuda"), tmp_path / "model")
    loaded = numkern.load(tmp_path / "model")
    with pytest.warns(UserWarning, match="not installed, so it runs on the CPU"):
        assert_array_equal(outputs(loaded, X), expected)
    if hasattr(loaded, "partial_fit"):
        with pytest.raises(ValueError, match="cannot be used"):
            loaded.partial_fit(X, y)


def test_a_gpu_array_needs_cupy():
    rows = Foreign(SimpleNamespace(__cuda_array_interface__={}))
    with pytest.raises(TypeError, match="needs CuPy"):
        numkern.EnclosingBall(RBF("median")).fit(rows)
