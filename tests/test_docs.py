import re
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest

from numkern.kernels import RBF

ROOT = Path(__file__).parent.parent
EXAMPLES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))
}


def write_stand_ins(folder):
    """Write made-up files in the form of the real ones that the guides read."""
    rng = np.random.default_rng(0)
    letters, points = rng.integers(1, 5, (60, 60)), rng.normal(size=(95, 3))
    np.savez(folder / "splice.npz", X=letters, y=letters[:, 30] > 2)
    (folder / "raw").mkdir()
    for name, table in {"simmat_dg": RBF()(points), "admat_dgc": 1 * (points > 0)}.items():
        pd.DataFrame(table).to_csv(folder / "raw" / f"gpcr_{name}.txt", sep="\t")


def test_examples_are_found():
    assert {"README.md", "classification.md"} <= EXAMPLES.keys()


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run(page, tmp_path, monkeypatch):
    matplotlib.use("Agg")
    write_stand_ins(tmp_path)
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(EXAMPLES[page]), page, "exec"), {})
