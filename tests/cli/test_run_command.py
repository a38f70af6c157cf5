import errno
import resource
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from builders import command, stamps, write_dataset
from PIL import Image

import foveal

pytestmark = pytest.mark.usefixtures("without_figures")

STUDY = """
bootstrap_draws = 100
device = "cpu"
[[datasets]]
source = "manifest.csv"
[[models]]
backbone = "resnet10t"
backbone_options = { channels = [8, 8, 8, 8], zero_init_last = false }
weights = "random"
[preprocessing]
size = 64
[splits]
folds = 2
[training]
epochs = 6
[heatmaps]
methods = ["grad-cam"]
[trust]
sample = 2
swaps = 0
known_answer = false
"""


@pytest.fixture
def data(tmp_path):
    folder = write_dataset(tmp_path / "data").parent
    (folder / "study.toml").write_text(STUDY)
    return folder


def edit(name, old, new):
    return lambda data: (data / name).write_text((data / name).read_text().replace(old, new))


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda data: (data / "03-1.png").unlink(), "row 9: image '03-1.png' does not exist"),
        (lambda data: (data / "03-1.png").write_text("x"), "03-1.png cannot be read as an image"),
        (lambda data: Image.new("L", (48, 20)).save(data / "mask-03-1.png"), "has the wrong shape"),
        (edit("manifest.csv", "sick", "normal"), "one class only ('normal')"),
        (edit("study.toml", "grad-cam", "gradcam"), "Did you mean 'grad-cam'?"),
        (edit("study.toml", "epochs", "epoch"), "unknown key 'epoch'. Did you mean 'epochs'?"),
        (edit("study.toml", "[splits]", "[split]"), "Did you mean 'splits'?"),
        (edit("study.toml", "epochs = 6", "epochs = 0"), "training.epochs is 0"),
        (edit("study.toml", '"grad-cam"', '{name="grad-cam", lyer="x"}'), "Did you mean 'layer'?"),
        (edit("study.toml", "[heatmaps]", "[heatmaps]\nlayer='layer5'"), "no layer 'layer5'"),
        (edit("study.toml", "resnet10t", "resnet19"), "timm has no backbone 'resnet19'"),
        (edit("study.toml", "folds = 2", "folds = 7"), "6 patient(s), too few"),
        (edit("study.toml", "folds = 2", "folds 2"), "cannot be read as a study file"),
    ],
)
def test_a_mistake_exits_with_2_before_training(data, tmp_path, capsys, spoil, named):
    spoil(data)
    assert command("run", data / "study.toml", "--out", tmp_path / "out") == 2
    assert named in capsys.readouterr().err
    assert not (tmp_path / "out/models").exists()


def test_the_device_option_outranks_the_study_file(data, tmp_path, capsys):
    for line in (["run", data / "study.toml"], ["demo"]):
        assert command(*line, "--out", tmp_path / line[0], "--device", "tpu") == 2
        assert "There is no device 'tpu' here" in capsys.readouterr().err


def test_a_fault_in_a_later_models_own_maps_stops_the_run_before_training(data, tmp_path, capsys):
    manifest = pd.read_csv(data / "manifest.csv")
    manifest.assign(map_own=manifest.mask_spot, predicted="yes").to_csv(data / "manifest.csv")
    with (data / "study.toml").open("a") as file:
        file.write('[[models]]\nname = "own"\ngiven_maps = "image"\n')
    assert command("run", data / "study.toml", "--out", tmp_path / "out") == 2
    assert "predicted" in capsys.readouterr().err and not (tmp_path / "out/models").exists()


def test_a_run_that_is_stopped_in_every_way_finishes_with_the_same_tables(data, tmp_path):
    out, kept = tmp_path / "out", {}
    arguments = ["run", data / "study.toml", "--out"]

    def stopped(moment=None, stop=None, largest_file=resource.RLIM_INFINITY):
        def prepare():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

        line = [sys.executable, "-m", "foveal", *arguments, out]
        with subprocess.Popen(
            line, stderr=subprocess.PIPE, text=True, preexec_fn=prepare
        ) as process:
            while moment and not list(out.glob(moment)):
                assert process.poll() is None
                time.sleep(0.005)
            if stop:
                process.send_signal(stop)
            said = process.communicate()[1]
        assert not (out / "report.html").exists() and "Traceback" not in said
        assert stamps(out).items() >= kept.items()
        kept.update({name: when for name, when in stamps(out).items() if name[0] != "."})
        return process.returncode, said

    status, said = stopped(".foveal/unfinished/*.ckpt", signal.SIGINT)
    assert status == 130 and "Interrupted. Finished work is kept" in said
    status, said = stopped(largest_file=20_000)  # a write then fails as on a full disk
    assert status == 2 and "The disk is full" in said
    stopped("maps/*/fold-2/*", signal.SIGKILL)
    assert command(*arguments, out) == command(*arguments, tmp_path / "whole") == 0
    assert stamps(out).items() >= kept.items()
    for name in ("predictions", "alignment", "classification"):
        tables = (pd.read_csv(root / f"tables/{name}.csv") for root in (out, tmp_path / "whole"))
        pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_a_read_only_folder_is_named(data, tmp_path, capsys, monkeypatch):
    def refuse(path, *_):  # permissions would not stop a test that runs as root
        raise OSError(errno.EROFS, "Read-only file system", str(path))

    monkeypatch.setattr("os.mkdir", refuse)
    assert command("run", data / "study.toml", "--out", tmp_path / "out") == 2
    assert f"No permission at {tmp_path / 'out'}" in capsys.readouterr().err


def test_help_and_the_anatomy_test_do_not_import_torch():
    code = "import sys, foveal, foveal.cli.app; foveal.align; assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_module_starts_the_command():
    printed = subprocess.check_output([sys.executable, "-m", "foveal", "--version"], text=True)
    assert printed == f"foveal {foveal.__version__}\n"
