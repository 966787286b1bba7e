import pytest

from tests.kit.user import User

pytest_plugins = ["tests.kit.project"]


@pytest.fixture
def user(tmp_path):
    with User(tmp_path) as user:
        yield user
