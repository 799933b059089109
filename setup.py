"""The one part of the build that setup.cfg cannot say: found packages, and one from elsewhere."""

from setuptools import find_packages, setup

SUITE = "numkern._proofs"

setup(
    packages=[*find_packages(include=["numkern", "numkern.*"]), SUITE],
    package_dir={SUITE: "proofs_checks"},
)
