"""Questions about branches and their names."""

from gitdag.git.repo import Repo


def full_name(repo: Repo, rev: str) -> str:
    """The ref that `rev` stands for, or nothing. A branch wins over a tag of the same name."""
    if repo.objects.ref(f"refs/heads/{rev}"):
        return f"refs/heads/{rev}"
    how = ("--quiet", "--verify", "--symbolic-full-name", "--end-of-options")
    return repo.try_git("rev-parse", *how, rev).out


def upstreams(repo: Repo) -> dict[str, str]:
    """Each local branch and the full name of the ref that it tracks, if any."""
    listing = repo.git("for-each-ref", "--format=%(refname:lstrip=2) %(upstream)", "refs/heads/")
    return dict(line.partition(" ")[::2] for line in listing.split("\n") if line)


def branch_in_the_way(repo: Repo, branch: str) -> str | None:
    """An existing branch that has this name, or that git cannot keep beside one that has."""
    parts = f"refs/heads/{branch}".split("/")
    above = ["/".join(parts[:length]) for length in range(3, len(parts) + 1)]
    found = repo.objects.refs(*above, f"refs/heads/{branch}/")
    return next((ref.removeprefix("refs/heads/") for ref in found), None)


def branches_with(repo: Repo, commit: str) -> list[str]:
    """The local and remote-tracking branches that lead to a commit."""
    how = ("--format=%(refname)", f"--contains={commit}")
    return repo.try_git("for-each-ref", *how, "refs/heads", "refs/remotes").out.split()
