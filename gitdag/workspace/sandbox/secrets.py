"""The files, sockets and variables that a sandbox keeps from a task unless it is told otherwise."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from gitdag.redact import looks_secret

_IN_HOME = """
    .ssh .gnupg .netrc .git-credentials .git-credential-cache .cache/git/credential .password-store
    .aws .azure .kube .oci .boto .s3cfg .terraform.d .terraformrc .vault-token .pgpass .my.cnf
    .docker .colima .orbstack .rd .lima .1password .Xauthority
    .npmrc .yarnrc.yml .pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials
    .m2/settings.xml .gradle/gradle.properties .cache/huggingface/token
    .bash_history .zsh_history .mozilla .local/share/keyrings Library/Keychains Library/Cookies
    .claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json .gemini/.env
    .local/share/opencode/auth.json"""
_IN_CONFIG = """
    gh hub glab-cli git/credentials git-cdg gcloud doctl rclone op containers/auth.json
    github-copilot google-chrome chromium"""
# Each of these names such a file or folder, which is then somewhere else.
_MOVED = """
    SSH_AUTH_SOCK GNUPGHOME XAUTHORITY XDG_RUNTIME_DIR NETRC GH_CONFIG_DIR GLAB_CONFIG_DIR
    AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE AZURE_CONFIG_DIR CLOUDSDK_CONFIG
    GOOGLE_APPLICATION_CREDENTIALS KUBECONFIG DOCKER_CONFIG"""
_SOCKETS = """
    docker.sock docker containerd podman dbus screen libvirt snapd.socket secrets"""
_SOCKET_VARIABLES = ("DOCKER_HOST", "CONTAINER_HOST", "DBUS_SESSION_BUS_ADDRESS", "TMUX")
_DESKTOP_VARIABLES = ("SSH_AUTH_SOCK", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY")
_LOGINS = {"CLAUDE_CONFIG_DIR": ".credentials.json", "CODEX_HOME": "auth.json"}
_IN_GIT_CONFIG = re.compile(r"(?im)^\s*extraheader\s*=.*$|(?<=://)(?<!ssh://)[^/\s]*@")


def secret_paths(env: Mapping[str, str], given_back: Sequence[str]) -> Iterator[Path]:
    """A variable that is given back brings with it what it names."""
    home = Path(env.get("HOME") or Path.home())
    yield from (home / name for name in _IN_HOME.split())
    for config in {home / ".config", Path(env.get("XDG_CONFIG_HOME") or home / ".config")}:
        yield from (config / name for name in _IN_CONFIG.split())
    yield from (Path("/var/run", name) for name in (*_SOCKETS.split(), f"user/{os.getuid()}"))
    yield from (Path(env[name], file) for name, file in _LOGINS.items() if env.get(name))
    yield from named_paths({k: v for k, v in env.items() if not _matches(k, given_back)})


def paths_given_back(env: Mapping[str, str], given_back: Sequence[str]) -> Iterator[Path]:
    return named_paths({name: value for name, value in env.items() if _matches(name, given_back)})


def named_paths(env: Mapping[str, str]) -> Iterator[Path]:
    for name in _MOVED.split():
        yield from (Path(path) for path in env.get(name, "").split(":") if path.startswith("/"))
    for name in _SOCKET_VARIABLES:
        if found := re.match(r"(?:unix://|unix:path=|)(/[^,;]*)", env.get(name, "")):
            yield Path(found[1])


def without_secrets(env: Mapping[str, str], given_back: Sequence[str]) -> dict[str, str]:
    def is_kept(name: str, value: str) -> bool:
        if re.fullmatch(r"GIT_CONFIG_(KEY|VALUE)_\d+", name):  # Git fails if one is missing.
            return True
        return name not in (*_SOCKET_VARIABLES, *_DESKTOP_VARIABLES) and not looks_secret(
            name, value
        )

    return {k: v for k, v in env.items() if is_kept(k, v) or _matches(k, given_back)}


def git_config_without_secrets(text: str) -> str:
    return _IN_GIT_CONFIG.sub("", text)


def _matches(name: str, globs: Sequence[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)
