import re
import subprocess
import sys
from pathlib import Path

WITHOUT_EXTRAS = """
import sys

class Absent:
    def find_spec(self, name, *_):
        if name in {"dask", "matplotlib", "pandas", "PIL", "polars", "pyarrow"}:
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent())
"""


def run_without_extras(script, folder):
    command = [sys.executable, "-W", "error::UserWarning", "-c", WITHOUT_EXTRAS + script]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_the_readmes_example_needs_no_extras(tmp_path):
    readme = (Path(__file__).parent.parent / "README.md").read_text("utf-8")
    (example,) = re.findall(r"^```python\n(.*?)^```", readme, re.M | re.S)
    assert run_without_extras(example, tmp_path).split()[-1] == "True"


def test_the_demo_runs_outside_the_checkout_and_needs_no_extras(tmp_path):
    script = "import runpy; sys.argv[1:] = ['demo']; runpy.run_module('numkern', None, '__main__')"
    output = run_without_extras(script, tmp_path)

    def figures(label):
        return [float(x) for x in re.search(rf"{label} +(\S+) .*: (\S+)", output).groups()]

    accuracy, precision, error = map(figures, ["accuracy", "precision at 10", "squared error"])
    ours, boosting = figures("R squared")
    assert ours > boosting
    assert accuracy[0] > accuracy[1] - 0.02
    assert precision[0] > precision[1]
    assert error[0] < error[1]
    assert float(re.search(r"verified gap +(\S+)", output)[1]) <= 1e-3
