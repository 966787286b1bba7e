"""The ladder of `fallback`, and `reviewer`."""

import time

from tests.kit.claude_api import Fail, Say, usage_limit
from tests.kit.runs import prompts, run, write
from tests.kit.user import NOWHERE


def test_each_rung_starts_anew_with_the_files_and_what_failed(user):
    api = user.claude({"[t]": [write("half"), Say("Half of it.\nThe parser is the trouble.")]})
    last = "cat > ~/told; test -e half && touch whole"
    keys = {"model": "haiku", "fallback": [{"model": "opus"}, {"agent": "mine"}], "maxRounds": 1}
    verify = "test ! -e half -o -e whole || { echo 'Error: no whole'; false; }"
    user.workflow([{"prompt": "[t]"}], agents={"mine": {"command": last}}, verify=verify, **keys)
    task = run(user, 0)[1]
    attempts = [(a["agent"], a["model"], a["ending"]) for a in task["attempts"]]
    failed = "review_exhausted"
    assert attempts == [
        ("claude", "haiku", failed),
        ("claude", "opus", failed),
        ("mine", None, None),
    ]
    assert task["costUsd"] == round(sum(a["costUsd"] for a in task["attempts"][:2]), 6)
    second = next(request for request in api.requests if "opus" in request.body["model"])
    [told] = prompts(second)
    for text in (told, (user.home / "told").read_text()):
        assert all(words in text for words in ("[t]", "no whole", "> The parser is the trouble."))
    assert "2. claude opus, 1 round" in user.cdg("summary").stdout
    assert 'model = "haiku"' in user.git("notes --ref=cdg show cdg/wf/task/1")
    assert "fallback: mine" in user.clone().cdg("dag recover --take-over wf").text


def test_a_limit_or_a_missing_agent_moves_to_another_agent_at_once(user):
    limit = Fail(429, headers=usage_limit(int(time.time()) + 3600))
    user.claude({"[t]": [limit]}, auth="CLAUDE_CODE_OAUTH_TOKEN")
    rungs = [{"model": "opus"}, {"agent": "gemini"}, {"agent": "mine"}]
    user.workflow([{"prompt": "[t]"}], fallback=rungs, agents={"mine": {"command": "touch a"}})
    endings = [(a["agent"], a["ending"]) for a in run(user, 0)[1]["attempts"]]
    assert endings == [("claude", "usage_limit"), ("gemini", "agent_unavailable"), ("mine", None)]


def test_another_agent_judges_a_command_task(user):
    judge = "cat > ~/told; echo 'Tidy enough.'; echo 'VERDICT: PASS'"
    task = {"command": "touch a; echo All good", "acceptance": "Tidy.", "verify": "test -e a"}
    user.workflow([task], reviewer={"agent": "judge"}, agents={"judge": {"command": judge}})
    assert run(user, 0)[1]["remarks"] == "Tidy enough."
    told = (user.home / "told").read_text()
    assert "only a claim" in told and "> All good" in told and "passed on the result: test" in told


def test_a_wrong_rung_is_refused(user):
    user.workflow([{"prompt": "a", "fallback": [{"agent": "codx"}, {"mode": "fast"}]}])
    said = user.cdg("dag validate wf", code=1).text
    assert "did you mean 'codex'" in said and "'fast' is not a valid value" in said


def test_a_clouds_expired_login_is_not_claudes(user):
    user.claude({})
    user.env |= {"CLAUDE_CODE_USE_VERTEX": "1", "CLOUD_ML_REGION": "us-east5"}
    user.env |= {"ANTHROPIC_VERTEX_PROJECT_ID": "p", "ANTHROPIC_VERTEX_BASE_URL": NOWHERE}
    user.env["GOOGLE_APPLICATION_CREDENTIALS"] = str(user.home / "gone.json")
    user.workflow([{"prompt": "Go."}], retryAfter=[])
    said = user.cdg("run wf", code=4).text
    assert "bills your Google Vertex AI account" in said
    assert "gcloud auth application-default login" in said and "claude auth login" not in said
