from tests.kit.user import PROJECT


def test_the_demo_runs_its_diamond_and_shows_the_refs(user):
    shown = user.sh(f"sh '{PROJECT}/fixtures/demo/run.sh'")

    assert "diamond: 4 done" in shown
    assert "cdg/diamond/task/4" in shown
    assert "3 words: apple fig pear" in shown
    assert not list((user.home / "tmp").iterdir())
