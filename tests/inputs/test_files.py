"""Files, read as their users would."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import arff
from sklearn.base import is_regressor

from tests.helpers import CLASSIFIERS, WITH_KERNEL, WITH_LABELS, fit_output, fitted
from tests.marks import each


@each(WITH_KERNEL)
def test_a_csv_file_with_text_and_gaps(model):
    text = "kind,site,mass\na,x,31\na,y,NA\na,y,35\nb,x,52\nb,y,57\n"
    table = pd.read_csv(io.StringIO(text))
    if is_regressor(model):
        table["kind"] = 1.0 * (table.kind == "b")
    with pytest.raises(ValueError, match="'site' of X is not numeric"):
        fitted(model, table[["site", "mass"]], table.kind)
    with pytest.raises(ValueError, match="'mass' of X contains NaN"):
        fitted(model, table[["mass"]], table.kind)
    table = table.dropna()
    X = pd.get_dummies(table[["site", "mass"]])
    expected = fit_output(model, X.to_numpy(float), [0, 0, 1, 1])
    assert_allclose(fit_output(model, X, table.kind), expected, atol=1e-9)


@each(WITH_KERNEL)
def test_a_csv_file_with_question_marks_and_no_header(model):
    text = "101,5,1,2\n102,4,?,2\n103,1,9,4\n104,2,7,4\n"
    table = pd.read_csv(io.StringIO(text), header=None)
    with pytest.raises(ValueError, match=r"Column 2 of X is not numeric.*'\?'"):
        fitted(model, table[[1, 2]], table[3])
    array = np.genfromtxt(io.StringIO(text), delimiter=",")
    with pytest.raises(ValueError, match="Column 1 of X contains NaN"):
        fitted(model, array[:, 1:3], array[:, 3])


@each(WITH_LABELS)
def test_an_arff_file(model):
    head = "@relation r\n@attribute a real\n@attribute b real\n@attribute class {n,p}\n@data\n"
    records, _ = arff.loadarff(io.StringIO(head + "0,1,n\n0,2,n\n5,1,p\n5,2,p\n"))
    with pytest.raises(TypeError, match=r"pandas.DataFrame\(X\)"):
        fitted(model, records[["a", "b"]], records["class"])
    table = pd.DataFrame(records)
    X, y = table[["a", "b"]], table["class"]
    with pytest.raises(ValueError, match=r"y holds bytes objects. Use y.astype\(str\)"):
        fitted(model, X, y)
    assert_array_equal(fit_output(model, X, y.astype(str)), fit_output(model, X, [0, 0, 1, 1]))


@each(CLASSIFIERS)
def test_a_similarity_matrix_with_names(model):
    text = "\tp\tq\tr\np\t1\t0.8\t0.1\nq\t0.8\t1\t0.2\nr\t0.1\t0.2\t1\n"
    K, y = pd.read_csv(io.StringIO(text), sep="\t", index_col=0), [0, 0, 1]
    assert fitted(model, K, y, kernels="precomputed").predict(K).tolist() == y
    with pytest.raises(ValueError, match=r"\(3, 3, kernels\); got shape \(3, 4\)"):
        fitted(model, K.reset_index(), y, kernels="precomputed")
