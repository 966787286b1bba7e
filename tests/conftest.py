import signal

import pytest

from tests.kit.user import User

pytest_plugins = ["tests.kit.project"]

# A shell ignores Ctrl-C for what it puts in the background, and the commands would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def user(tmp_path):
    with User(tmp_path) as user:
        yield user
