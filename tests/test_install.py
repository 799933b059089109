import os
import shutil
import subprocess
import sys
from configparser import ConfigParser
from pathlib import Path

import numkern

ROOT = Path(__file__).parent.parent


def test_it_runs_without_extras_and_where_no_cache_can_be_written(tmp_path):
    # Permissions do not stop root, so plain files stand where the cache folders would go.
    package, ignore = tmp_path / "numkern", shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(numkern.__file__).parent, package, ignore=ignore)
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    home = tmp_path / "home"
    home.touch()
    env = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(home))
    extras = {"cuda", "cupy", "dask", "matplotlib", "numba.cuda"}
    script = f"""
import sys, numkern
print(numkern.__file__, {extras} & sys.modules.keys())
print(numkern.kernels.RBF(1.0)([[0], [1]])[0, 1].round(3))
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True)
    expected = [str(package / "__init__.py"), "set()", "0.368"]
    assert run.stdout.decode().split() == expected, run.stderr
    assert not list(tmp_path.rglob("*.nbi"))


def test_the_oldest_environment_pins_every_lower_bound():
    config = ConfigParser()
    config.read([ROOT / "setup.cfg", ROOT / "tox.ini"])
    extras = config["options.extras_require"]
    bounds = (config["options"]["install_requires"] + extras["dask"] + extras["plot"]).split()
    pins = config["testenv:oldest"]["deps"].split()
    assert {f"{bound.replace('>=', '==')}.0" for bound in bounds} == set(pins)
