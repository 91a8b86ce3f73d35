"""The opt-in groups of the tool's tests. It lies at the top so that pytest knows its options from any folder."""

import os
import signal

import pytest


def pytest_addoption(parser):
    parser.addoption("--containers", action="store_true", help="also run the tests that need Docker and Podman")
    parser.addoption("--long", action="store_true", help="also run the tests that take minutes each")
    parser.addoption("--no-skips", action="store_true", help="fail a test that would skip for lack of a program")


def pytest_configure(config):
    for name in [name for name in os.environ if name.startswith("TORCHMATRIX_")]:
        if name not in ("TORCHMATRIX_CACHE", "TORCHMATRIX_CONDA_CHANNEL"):
            del os.environ[name]
    # No test asks a public registry, PyTorch's own index or NVIDIA's server for anything.
    os.environ.update(TORCHMATRIX_ENGINE="local", TORCHMATRIX_PULL="never")
    os.environ.update(TORCHMATRIX_TORCH_INDEX="none", TORCHMATRIX_CUDA_REDIST="none")
    # A job started with & ignores Ctrl-C, and so would the builds that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]
    # So that a test that hangs is named. The operators' tests also run where there is only pytest.
    for item in items if config.pluginmanager.hasplugin("timeout") else []:
        item.add_marker(pytest.mark.timeout(3600 if item.get_closest_marker("long") else 900))
    if not config.getoption("--containers"):
        for item in items:
            if item.get_closest_marker("containers"):
                item.add_marker(pytest.mark.skip(reason="container tests are opt-in: add --containers"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"--no-skips forbids this: {report.longrepr[2]}"
    return report
