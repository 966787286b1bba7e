import os
import uuid

import pytest

from gitdag.agents.registry import agent_for, billing_notice, diagnose, unavailable
from gitdag.agents.sessions import export_transcript, has_session, import_transcript, view_command
from gitdag.errors import CdgError
from gitdag.model.definition import AgentSetup, Settings
from gitdag.model.turns import How
from tests.agents.turns import Bench, stand_in
from tests.kit import claude_api, codex_api


@pytest.fixture
def env(tmp_path, monkeypatch):
    """The process's environment, built from nothing, with no agent on PATH."""
    with claude_api.ScriptedAPI({}) as api:
        env = claude_api.cli_env(tmp_path, api.base_url) | codex_api.cli_env(tmp_path, api.base_url)
        for name in list(os.environ):
            monkeypatch.delenv(name)
        for name, value in (env | {"PATH": str(tmp_path)}).items():
            monkeypatch.setenv(name, value)
        yield env


def test_a_named_agent_runs_its_command(tmp_path, env):
    setups = {"echo": AgentSetup(command="cat")}
    with Bench(agent_for("echo", setups), tmp_path, env) as bench:
        ended = bench.run("hello")
    assert (ended.how, ended.message) == (How.FINISHED, "hello")
    assert diagnose("echo", setups) is diagnose("manual", setups) is None
    assert "[agents.other]" in unavailable("other", setups)
    with pytest.raises(CdgError, match="other"):
        agent_for("other", setups)
    with pytest.raises(CdgError, match="no session"):
        view_command("echo", setups, Settings(), str(uuid.uuid4()), fresh=False, hooks=True)


@pytest.mark.parametrize(
    ("name", "kit", "key"),
    [("claude", claude_api, "ANTHROPIC_API_KEY"), ("codex", codex_api, "CODEX_API_KEY")],
)
def test_diagnosis_and_billing(name, kit, key, tmp_path, env, monkeypatch):
    real = {name: AgentSetup(executable=kit.find_cli())}
    assert unavailable(name, real) is diagnose(name, real) is None
    assert "npm install" in unavailable(name, {})
    stand_in(tmp_path / name, "echo 0.9.0")
    assert unavailable(name, {}) is None and "too old" in diagnose(name, {})
    stand_in(tmp_path / name, "exit 127")
    assert "exited 127" in diagnose(name, {})

    monkeypatch.delenv("ANTHROPIC_API_KEY")
    (tmp_path / ".codex/config.toml").write_text('cli_auth_credentials_store = "file"\n')
    assert "not logged in" in diagnose(name, real)
    assert billing_notice(name, os.environ) is None
    monkeypatch.setenv(key, "dummy")
    assert diagnose(name, real) is None and key in billing_notice(name, os.environ)


@pytest.mark.parametrize("name", ["claude", "codex"])
@pytest.mark.parametrize("session", ["../../x", "*", "--last", f"{uuid.UUID(int=1)}\n"])
def test_a_bad_session_id_reaches_no_path_or_argument(name, session, tmp_path, env):
    import_transcript(name, str(uuid.UUID(int=1)), b"{}\n", tmp_path, env)
    assert not has_session(name, session, env) and export_transcript(name, session, env) is None
    with pytest.raises(CdgError, match="not a session id"):
        import_transcript(name, session, b"{}\n", tmp_path, env)
    with pytest.raises(CdgError, match="not a session id"):
        view_command(name, {}, Settings(), session, fresh=False, hooks=False)
