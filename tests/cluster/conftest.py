import os
import tempfile
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.cluster.farm import Farm, Owner


@pytest.fixture(scope="session")
def owners(tmp_path_factory):
    """The folder that is hidden from workers."""
    return tmp_path_factory.mktemp("owners").resolve()


@pytest.fixture
def new_owner(owners, tmp_path):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            Owner(Path(tempfile.mkdtemp(dir=owners)), tmp_path, **options)
        )


@pytest.fixture
def user(new_owner):
    return new_owner()


@pytest.fixture(scope="session")
def dask():
    if not find_spec("distributed"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the cluster extra is not installed")


@pytest.fixture(scope="package")
def farm(dask, tmp_path_factory, owners):
    with Farm(tmp_path_factory.mktemp("farm").resolve(), owners) as farm:
        farm.steady = farm.worker("steady", "steady=8", threads=8)
        yield farm


@pytest.fixture
def hire(farm):
    """Starts workers that last for one test."""
    with ExitStack() as stack:

        def hire(*args, **options):
            worker = farm.worker(*args, **options)
            stack.callback(worker.end)
            return worker

        yield hire
