"""Sharing the cores changes no result, and leaves nothing behind."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from builders import noise
from torch import nn

from foveal.models import threads
from foveal.models.adapters import as_model
from foveal.models.hardware import has_bfloat16
from foveal.models.threads import sharing_cores, side_by_side, workers


def threads_of_a_new_thread():
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(torch.get_num_threads).result()


def test_the_process_is_left_as_it_was_even_after_an_error():
    before = torch.get_num_threads(), threads_of_a_new_thread(), set(threading.enumerate())
    with pytest.raises(ZeroDivisionError), sharing_cores(3):
        assert torch.get_num_threads() == threads_of_a_new_thread() == workers() == 3
        each = side_by_side(lambda n: (n, torch.get_num_threads(), torch.is_grad_enabled()), [4, 5])
        assert each == [(4, 1, False), (5, 1, False)]
        side_by_side(lambda n: 1 / n, [1, 0])
    assert (torch.get_num_threads(), threads_of_a_new_thread()) == before[:2]
    assert set(threading.enumerate()) <= before[2] and workers() == 1


def test_a_quota_lowers_only_a_number_that_nobody_chose(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with sharing_cores(4):
        with sharing_cores():
            assert torch.get_num_threads() == 2
        monkeypatch.setenv("OMP_NUM_THREADS", "4")
        with sharing_cores():
            assert torch.get_num_threads() == 4


def test_spinning_stops_while_threads_wait_for_cores_and_then_resumes(monkeypatch):
    waited, teams, done = iter([0, 0, 1, 2, *[2] * 6]), [], threading.Event()

    def waits():
        teams.append(threading.active_count())
        if len(teams) == 10:
            done.set()
        return {"main": next(waited)}

    monkeypatch.setattr(threads, "_waits", waits)
    monkeypatch.setattr(threads, "_INTERVAL", 0.001)
    threads._watch(threads.ThreadpoolController(), done)
    assert [count - teams[0] for count in teams] == [0, 0, 0, 1, 1, 1, 1, 1, 0, 0]


@pytest.mark.skipif(not has_bfloat16(torch.device("cpu")), reason="needs bfloat16")
def test_deferred_gradients_are_torchs_own_also_for_shared_frozen_and_grouped_layers():
    torch.manual_seed(0)
    frozen, twice = nn.Conv2d(3, 16, 3, 4, 1), nn.Conv2d(16, 16, 3, 1, 2, 2, bias=False)
    layers = frozen.requires_grad_(False), twice, nn.ReLU(inplace=True), twice
    layers += nn.Conv2d(16, 16, 3, 1, 1, groups=16), nn.Conv2d(16, 33, 1)
    net = nn.Sequential(*layers, nn.Flatten(), nn.Linear(33 * 16, 2))
    model, learning, found = as_model(net), [p for p in net.parameters() if p.requires_grad], []
    for count in (1, 2):
        with sharing_cores(count):
            with torch.autocast("cpu", torch.bfloat16):
                loss = model.training_logits(noise(5, 3, 16, 16)).square().sum()
            found.append(torch.autograd.grad(loss, learning))
    for own, deferred in zip(*found, strict=True):
        assert (deferred - own).norm() < 0.01 * own.norm()
