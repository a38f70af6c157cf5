"""An installed Foveal has all that the checkout has."""

import re
import sys
import tomllib
from zipfile import ZipFile

import pytest
from snippets import ROOT

SOURCE = ROOT / "src"
IMPORT = re.compile(r"^ *(?:import|from(?= \S+ import)) (\w+)[\w.]*(?:$| as | import )", re.M)
OTHER_NAMES = {
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless",
    "docx": "python-docx",
    "google": "protobuf",
    "sklearn": "scikit-learn",
}


def test_the_wheel_holds_every_file_of_the_package(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    wheel = pytest.importorskip("hatchling.build").build_wheel(str(tmp_path))
    with ZipFile(tmp_path / wheel) as archive:
        packed = {name for name in archive.namelist() if name.startswith("foveal/")}
    files = (file for file in SOURCE.glob("foveal/**/*.*") if "__pycache__" not in file.parts)
    assert packed == {file.relative_to(SOURCE).as_posix() for file in files}
    assert "foveal/segmentation/weights.safetensors" in packed


def test_every_import_is_a_declared_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"] | {"test": [], "dev": []}
    lines = (line for own in (project["dependencies"], *extras.values()) for line in own)
    declared = {re.match(r"[\w-]+", line)[0] for line in lines}
    source = "".join(file.read_text(encoding="utf-8") for file in SOURCE.rglob("*.py"))
    modules = set(IMPORT.findall(source)) - {"foveal", *sys.stdlib_module_names}
    needed = {OTHER_NAMES.get(module, module.replace("_", "-")) for module in modules}
    assert needed - declared == {"IPython"}  # which is imported only inside a notebook
