"""A diff for a program to read, whatever the user's settings for `git diff` are."""

from gitdag.git import run
from gitdag.git.repo import Repo

_HOW = ("-r", "--patch", "--find-renames", "--no-ext-diff", "--ignore-submodules=none")
_PLAIN = run.options("core.quotePath=false", "diff.suppressBlankEmpty=false")


def read_patch(repo: Repo, old: str, new: str, limit: int) -> tuple[str, bool]:
    """At most `limit` bytes of the patch, and whether there was more."""
    args = [*_PLAIN, "diff-tree", *_HOW, "--end-of-options", old, new, "--"]
    with run.start(repo.common_dir, args, repo.bare_env) as process:
        assert process.stdout
        data = process.stdout.read(limit + 1)
        if cut := len(data) > limit:
            process.kill()
        else:
            errors = run.words(process.communicate()[1])
            run.checked(run.Result(process.returncode, "", errors), args)
    return data[:limit].decode(errors="replace"), cut
