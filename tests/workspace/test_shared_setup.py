"""The hooks and git config that a workspace shares with the user's checkout."""

from tests.kit.runs import git_hook, run

LOOK = """git config -l --local | grep -v ^branch; cd .git/hooks; ls; readlink pre-commit
    test -x pre-push; cat pre-push"""


def test_each_change_is_named_with_a_command_that_puts_it_back(user):
    user.commit({"check": "#!/bin/sh\n"})
    git_hook(user, "pre-push", "echo mine")
    user.sh("ln -s $PWD/check .git/hooks/pre-commit; git config core.editor 'my editor'")
    user.git("config remote.far.url https://me:hunter2@far.invalid/x")
    before = user.sh(LOOK)
    setup = """cd "$(git rev-parse --git-path hooks)"; here=$OLDPWD
        ln -sf $here/check pre-commit; ln -sf $here/check pre-push; echo $here/tool > post-commit
        git config core.editor ed; git config merge.x.driver $here/tool; git remote remove far"""
    user.workflow(["git checkout -qb side --track main; touch one"], setup=setup)

    notices = run(user, 0)[1]["notices"]

    assert len(notices) == 6 and "hunter2" not in str(notices)
    named = [finding["problem"] for finding in user.json("doctor", code=1)["findings"]]
    assert len(named) == 4 and all(problem in user.cdg("prune -y").stdout for problem in named)
    for notice in notices:
        user.sh(notice.partition("To put it back: ")[2])
    assert user.sh(LOOK) == before
    assert user.show("check") == "#!/bin/sh" and not user.json("doctor")["findings"]
