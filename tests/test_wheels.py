"""playtell installs without a compiler on the computers that admins have. This asks the package index."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("platform", ["x86_64-pc-windows-msvc", "aarch64-apple-darwin", "x86_64-apple-darwin"])
def test_every_base_dependency_has_a_wheel(platform):
    command = [sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "--constraints", "requirements-dev.txt"]
    command += ["--python-platform", platform, "--python-version", "3.11", "--only-binary", ":all:", "--no-cache"]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "13.0"}
    run = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    if "Failed to fetch" in run.stderr:
        pytest.skip("the package index cannot be reached")
    assert run.returncode == 0, run.stderr
    assert "\nlightgbm==" in run.stdout
