import matplotlib
import numpy as np
from numpy.testing import assert_allclose
from sklearn.calibration import CalibrationDisplay
from sklearn.inspection import PartialDependenceDisplay
from sklearn.metrics import PredictionErrorDisplay
from sklearn.utils.estimator_checks import parametrize_with_checks

from numkern import AutoKernelClassifier, AutoKernelRegressor
from numkern.plotting import plot_convergence, plot_importances
from tests.auto.problems import classifier, frame, regressor

matplotlib.use("agg")


@parametrize_with_checks([AutoKernelClassifier(), AutoKernelRegressor()])
def test_checks(estimator, check):
    check(estimator)


def test_displays_and_plots():
    table, y = frame(150)
    is_high = y > np.median(y)
    numbers = regressor().fit(table, y)
    shown = PredictionErrorDisplay.from_estimator(numbers, table, y)
    assert_allclose(shown.y_pred, numbers.predict(table))
    shown = PartialDependenceDisplay.from_estimator(numbers, table, ["size"], grid_resolution=4)
    assert (np.diff(shown.pd_results[0].average) > 0).all()
    shown = CalibrationDisplay.from_estimator(classifier().fit(table, is_high), table, is_high)
    assert shown.prob_true[0] < 0.1 < 0.9 < shown.prob_true[-1]

    bars = plot_importances(numbers, top=5).get_yticklabels()
    assert {bar.get_text() for bar in bars} == {"size", "town", "garden", "sold", "age"}
    assert len(plot_convergence(numbers).lines[0].get_ydata()) == numbers.n_iter_
    matplotlib.pyplot.close("all")
