import os
import re
import shutil
import subprocess
import sys

from merge_pipeline_tests.helpers import ROOT


def test_a_type_and_a_review_kind_each_take_one_file_and_its_test(tmp_path):
    for package in ("merge_pipeline", "merge_pipeline_tests"):
        shutil.copytree(ROOT / package, tmp_path / package)
    blocks = dict(
        re.findall(r"(?s)```python\n# ([\w/]+\.py)[^\n]*\n(.*?)```", (ROOT / "docs/development.md").read_text())
    )
    for name, code in blocks.items():
        with (tmp_path / name).open("a") as file:
            file.write(code)
    tests = [name for name in blocks if name.startswith("merge_pipeline_tests/")]
    assert (len(blocks), len(tests)) == (4, 2)

    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path / 'work'}", *tests]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "2 passed" in result.stdout, result.stdout
