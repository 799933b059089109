import re
import subprocess
import sys


def test_the_demo_runs_outside_the_checkout(tmp_path):
    command = [sys.executable, "-W", "error::UserWarning", "-m", "numkern", "demo"]
    output = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout

    def figures(label):
        return [float(x) for x in re.search(rf"{label} +(\S+) .*: (\S+)", output).groups()]

    accuracy, precision, error = map(figures, ["accuracy", "precision at 10", "squared error"])
    ours, boosting = figures("R squared")
    assert ours > boosting
    assert accuracy[0] > accuracy[1] - 0.02
    assert precision[0] > precision[1]
    assert error[0] < error[1]
    assert float(re.search(r"verified gap +(\S+)", output)[1]) <= 1e-3
