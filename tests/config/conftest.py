import pytest

from gitdag.config import load as loading
from gitdag.config.problems import Invalid


class Project:
    """A checkout and a user's config file to load workflows in."""

    def __init__(self, root, user_config):
        self.root = root
        self.user_config = user_config

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def load(self, content, suffix="toml"):
        return loading.load(self.write(f".cdg/dags/flow.{suffix}", content), self.root)

    def problems(self, content, suffix="toml"):
        with pytest.raises(Invalid) as caught:
            self.load(content, suffix)
        return caught.value.problems

    def problem(self, content, suffix="toml"):
        (only,) = self.problems(content, suffix)
        return str(only)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    user_config = loading.user_config_path()
    assert user_config.is_relative_to(tmp_path)
    root = tmp_path / "repo"
    root.mkdir()
    monkeypatch.chdir(root)
    return Project(root, user_config)
