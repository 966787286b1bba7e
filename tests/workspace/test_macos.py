"""What is different on macOS, brought about on any system."""

from pathlib import Path

from tests.kit.runs import run
from tests.kit.user import is_alive

# As psutil's tracker reports it: no environment is seen, and some process cannot be read at all.
AS_ON_MACOS = """
import psutil
def failing(method, error):
    def call(self, *args):
        if self.pid == 1:
            raise error("cannot be read")
        return method(self, *args)
    return call
psutil.Process.environ = failing(lambda self: {"HIDDEN": ""}, SystemError)
psutil.Process.ppid = failing(psutil.Process.ppid, RuntimeError)
psutil.Process.status = failing(psutil.Process.status, SystemError)
"""


def test_a_dead_runners_command_is_ended_though_its_environment_is_hidden(user):
    user.env["PYTHONPATH"] = str(user.write("../site/sitecustomize.py", AS_ON_MACOS).parent)
    gate = user.gate()
    user.workflow([f"{gate}; touch one"])
    user.cdg("dag submit wf")
    gate.wait_until_reached()
    user.crash_runner()

    user.cdg("dag recover wf")

    gate.wait_until_reached(2)
    assert [is_alive(pid) for pid in gate.arrivals()] == [False, True]
    gate.open()
    run(user, 0)
    assert not list(user.home.rglob("leaders/*"))


def test_new_workspaces_have_no_space_in_their_path_and_old_ones_are_found(user):
    # With this link for a time, the first workspace is made where release 0.1 put it.
    old = user.home / "Library/Application Support"
    old.mkdir(parents=True)
    (user.home / "link").symlink_to(old)
    user.env["XDG_DATA_HOME"] = str(user.home / "link")
    user.workflow([{"command": "touch one", "autoAccepted": "none"}], "early")
    kept = run(user, 4, name="early").workspace(1)
    user.env["XDG_DATA_HOME"] = str(old)
    user.workflow(["pwd > place; ulimit -n > limit"], queue="other")

    user.sh("ulimit -Sn 256; git cdg run wf")

    new = Path(user.show("place"))
    assert kept.is_relative_to(old) and new.is_relative_to(user.home / ".local")
    assert int(user.show("limit")) > 256
    (kept / "by-hand").touch()
    user.cdg("task review 1 accept --code commit -w early")
    user.cdg("wait early")
    assert "by-hand" in user.files("cdg/early/integration")
    user.cdg("prune -y")
    assert not kept.exists() and not new.exists()
