"""The example for Ray Data, on a cluster of this machine alone."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
MODELS = ROOT.parent / "shared/models"


@pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ["ray", "rapidocr"])) or not MODELS.is_dir(),
    reason="it needs Ray, rapidocr and ../shared/models",
)
def test_every_page_is_read_and_a_broken_one_is_named(tmp_path):
    pages = tmp_path / "pages"
    pages.mkdir()
    for name in "a.png", "b.png":
        shutil.copy(ROOT / "examples/ocr/page.png", pages / name)
    (pages / "broken.png").write_text("no image")
    letters = [*range(ord("0"), ord("~") + 1), *range(ord("!"), ord("/") + 1), ord(" ")]
    (tmp_path / "letters").write_text("".join(f"{letter:c}\n" for letter in letters))
    models = [MODELS / "ppocr_v3_det", MODELS / "ppocr_v2_rec_en", tmp_path / "letters"]
    arguments = [pages, tmp_path / "results", *models, "--line_height=32"]
    command = [sys.executable, ROOT / "examples/ray_ocr.py", *arguments]
    # Without this file Ray asks the clouds' metadata servers where it is, even with statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    alone = {
        "HOME": str(tmp_path),
        "RAY_ADDRESS": "local",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Loopback only, on Linux too.
    }
    subprocess.run(command, env=os.environ | alone, timeout=600, check=True)

    output = b"".join(file.read_bytes() for file in (tmp_path / "results").iterdir())
    read = {Path(page["path"]).name: page for page in map(json.loads, output.splitlines())}
    on_paddle = json.loads((ROOT / "tools/clients/expected/rapidocr.json").read_text())
    assert read["a.png"]["text"].splitlines() == [line["text"] for line in on_paddle]
    assert read["b.png"]["text"] == read["a.png"]["text"]
    assert "cannot identify image" in read["broken.png"]["error"]
