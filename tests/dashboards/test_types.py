"""The dashboards against @grafana/schema. `make test-dashboards` runs this."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import REPOSITORY

DASHBOARDS = {file.stem: file.read_text()
              for file in (REPOSITORY / "config/grafana/dashboards").glob("*.json")}
PLANTED = {
    "dashboard-key": ('"schemaVersion"', '"schemaVersoin"'),
    "variable-type": ('"type": "query"', '"type": "querry"'),
    "panel-type": ('"type": "timeseries"', '"type": "graph"'),
    "panel-option": ('"placement": "bottom"', '"placement": "below"'),
    "field-option": ('"fillOpacity": 80', '"fillOpacity": "80"'),
    "stacking": ('"mode": "normal"', '"mode": "stacked"'),
    "colour-mode": ('"palette-classic"', '"palette"'),
}


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """The compiler's report on the dashboards, and on a copy for each planted error."""
    folder = tmp_path_factory.mktemp("types")
    modules = Path(os.environ["NODE_PROJECT"], "node_modules")
    (folder / "node_modules").symlink_to(modules)
    shutil.copy(Path(__file__).with_name("types.ts"), folder)
    planted = {f"planted-{name}": DASHBOARDS["topdownd-host"].replace(*change, 1)
               for name, change in PLANTED.items()}
    for name, text in (DASHBOARDS | planted).items():
        (folder / f"{name}.ts").write_text(
            f"import type {{ Checked }} from './types';\nexport const it: Checked = {text};")
    report = subprocess.run(
        [modules / ".bin/tsc", "--noEmit", "--strict", "--skipLibCheck", "--module", "node16",
         *(file.name for file in folder.glob("*.ts"))], cwd=folder, capture_output=True, text=True)
    return [line for line in (report.stdout + report.stderr).splitlines() if line[:1].strip()]


def test_dashboards_have_grafanas_types(errors):
    assert [line for line in errors if not line.startswith("planted-")] == []


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_error_is_caught(errors, name):
    assert any(line.startswith(f"planted-{name}.ts") for line in errors)
