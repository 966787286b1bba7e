"""Installing the Claude Code plugin, through Claude Code's own commands."""

import hashlib
import json
import shutil
import subprocess
from contextlib import suppress
from importlib import metadata, resources
from pathlib import Path

import platformdirs

from gitdag.agents.claude.adapter import ClaudeAdapter
from gitdag.config.load import load_defaults
from gitdag.errors import CdgError
from gitdag.git.errors import GitError
from gitdag.git.repo import Repo

MARKETPLACE = "git-cdg"
PLUGIN = f"git-cdg@{MARKETPLACE}"
_MANIFEST = ".claude-plugin/plugin.json"


def install() -> list[str]:
    claude, home = _claude(), _home()
    _copy_to(home)
    _run(claude, "marketplace", "add", str(home))
    _run(claude, "install", PLUGIN)
    _run(claude, "update", PLUGIN)  # `install` leaves an older copy as it is.
    lines = [
        f"Installed the plugin {PLUGIN} for your user.",
        "Start a new Claude Code session, and ask it to plan or run work with git cdg.",
    ]
    if not shutil.which("git-cdg"):
        lines.append("Put git-cdg on your PATH first: Claude Code cannot find it as things are.")
    return lines


def uninstall() -> list[str]:
    claude = _claude()
    known = json.loads(_run(claude, "marketplace", "list", "--json"))
    installed = any(entry.get("name") == MARKETPLACE for entry in known)
    if installed:  # Its plugins go with it.
        _run(claude, "marketplace", "remove", MARKETPLACE)
    shutil.rmtree(_home(), ignore_errors=True)
    return [f"Removed the plugin {PLUGIN}." if installed else "The plugin is not installed."]


def _home() -> Path:
    """Claude Code goes on reading a marketplace's folder, and this package's may move."""
    return platformdirs.user_data_path("git-cdg") / "claude-plugin"


def _copy_to(home: Path) -> None:
    source = Path(str(resources.files("gitdag"))) / "hooks" / "plugin"
    shutil.rmtree(home, ignore_errors=True)
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, source.rglob("*"))):
        copy, data = home / path.relative_to(source), path.read_bytes()
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(data)
        digest.update(data)
    # Claude Code keeps one copy for each version, so a changed text needs a version of its own.
    version = f"{metadata.version('gitdag')}-{digest.hexdigest()[:8]}"
    manifest = json.loads((home / _MANIFEST).read_bytes()) | {"version": version}
    (home / _MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def _claude() -> str:
    checkout = None
    with suppress(GitError):  # The plugin is the user's, so any folder will do.
        checkout = Repo.discover(quick=True).checkout
    return ClaudeAdapter(load_defaults(checkout).agents).locate()


def _run(claude: str, *args: str) -> str:
    argv = [claude, "plugin", *args]
    done = subprocess.run(
        argv, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        raise CdgError(
            f"`claude plugin {' '.join(args)}` failed: {(done.stderr or done.stdout).strip()}",
            f"Mend that, or run `{ClaudeAdapter.program.update}`; then run the command again.",
        )
    return done.stdout
