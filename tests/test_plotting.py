import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from numkern import (
    AutoKernelRegressor,
    EnclosingBall,
    KernelDictionaryLearner,
    RadiusMarginClassifier,
)
from numkern.kernels import RBF, AnisotropicRBF, Linear, kernel_bank
from numkern.plotting import (
    plot_atoms,
    plot_convergence,
    plot_cosines,
    plot_effects,
    plot_importances,
)

matplotlib.use("Agg")


def bars(model, **options):
    ax = plot_importances(model, ax=Figure().subplots(), **options)
    names = [label.get_text() for label in ax.get_yticklabels()]
    return dict(zip(names, [bar.get_width() for bar in ax.patches], strict=True))


def test_cosines(wine):
    model = KernelDictionaryLearner(5, random_state=0).fit(wine[0])
    assert_allclose((plot_cosines(model).images[0].get_array() - np.eye(5)).max(), model.coherence_)


def test_atoms(wine):
    model = KernelDictionaryLearner(5, kernel=Linear(), random_state=0).fit(wine[0][:, :12])
    grid, last = plot_atoms(model, (3, 4)).images[0].get_array(), model.components_[4]
    assert grid.shape == (7, 14)
    assert_allclose(grid[4:, 5:9].ravel(), (last - last.min()) / np.ptp(last))
    assert plot_atoms(model, (2, 2, 3), ax=Figure().subplots()).images[0].get_array().ndim == 3
    for shape in (None, 12, (3, 3), (2, 3, 2)):
        with pytest.raises(ValueError, match="12 entries"):
            plot_atoms(model, shape)


def test_importances(wine):
    model = RadiusMarginClassifier(kernel_bank({"b": slice(0, 6), "a": slice(6, 13)})).fit(*wine)
    assert plot_importances(model).get_xlabel() == "each kernel's held-out importance"
    assert list(bars(model, top=1).values()) == [model.importances_.max()]
    model.set_params(C=10).fit(*wine)
    assert plot_importances(model).get_xlabel() == "each kernel's share of the model"
    shares, best = model.shares_, model.shares_.argmax()
    assert bars(model, top=1) == {model.kernel_names_[best]: shares[best]}
    assert bars(model, by="view") == pytest.approx({"b": shares[:8].sum(), "a": shares[8:].sum()})
    model = RadiusMarginClassifier(AnisotropicRBF(), C=10).fit(*wine)
    assert bars(model, by="feature")["x6"] == model.feature_importances_[6]


@pytest.mark.parametrize(
    "model", [RadiusMarginClassifier(kernel_bank(), C=10), EnclosingBall(RBF("median"))]
)
def test_convergence(wine, model):
    ax = plot_convergence(model.fit(*wine), ax=Figure().subplots())
    assert_allclose(ax.lines[0].get_ydata(), model.history_["objective"])
    assert_allclose(ax.figure.axes[1].lines[0].get_ydata(), model.history_["gap"])


def test_a_pipeline_is_drawn_by_its_own_step(wine):
    X, y = pd.DataFrame(wine[0], columns=list("abcdefghijklm")), wine[1]
    model = RadiusMarginClassifier(kernel_bank({"b": slice(0, 6), "a": slice(6, 13)}), C="auto")
    pipeline = make_pipeline(StandardScaler(), model).fit(X, y)
    assert bars(pipeline, by="view") == model.view_importances_
    assert_allclose(plot_convergence(pipeline).lines[0].get_ydata(), model.history_["objective"])
    model.set_params(kernels=AnisotropicRBF(), C=1)
    assert bars(pipeline.fit(X, y), by="feature")["g"] == model.feature_importances_[6]
    atoms = make_pipeline(KernelDictionaryLearner(5, random_state=0), KNeighborsClassifier())
    assert plot_cosines(atoms.fit(X, y)).images[0].get_array().shape == (5, 5)


def test_the_wrong_model(wine):
    with pytest.raises(TypeError, match="Pipeline lacks"):
        plot_convergence(make_pipeline(StandardScaler()).fit(wine[0]))
    with pytest.raises(NotFittedError):
        plot_convergence(EnclosingBall(RBF("median")))
    with pytest.raises(TypeError, match="gram_"):
        plot_cosines(EnclosingBall(RBF("median")).fit(wine[0]))


def test_atoms_are_drawn_from_a_pipeline(small):
    pipeline = make_pipeline(KernelDictionaryLearner(3, random_state=0)).fit(small[0][:, :4])
    assert plot_atoms(pipeline).get_title() == "3 atoms"


@pytest.mark.filterwarnings("error:AutoDateLocator")
@pytest.mark.parametrize("days", [2.8, 85, 1000])
def test_any_span_of_dates_gets_a_few_ticks(days):
    times = np.linspace(0, days, 30)
    table = pd.DataFrame({"day": pd.Timestamp("2021-01-01") + pd.to_timedelta(times, "D")})
    (ax,) = np.ravel(plot_effects(AutoKernelRegressor().fit(table, times), table))
    assert 2 <= len(ax.get_xticks()) <= 7
