from gitdag.board.patch import MOST_LINES, as_message, parse
from gitdag.git.diff import read_patch
from gitdag.git.repo import Repo


def test_lines_know_their_file_and_number(user):
    long = "".join(f"line {n}\n" for n in range(1, 41))
    old = user.commit({"a b/c d.txt": long, "old": "same\n" * 9, "gone": "-- sql\n"})
    user.sh("git mv old 'new name'; git rm -q gone; printf '\\0' > bin; git add bin")
    edited = long.replace("line 30\n", "++ diff --git a/x b/x\n")
    new = user.commit({"a b/c d.txt": edited, 'é "q"\t.txt': "no newline"})
    repo = Repo.discover(user.path)

    patch = parse(new, *read_patch(repo, old, new, 10_000))

    changed = [line for line in patch.lines if line.kind in ("+", "-")]
    assert changed == [
        ("-", "a b/c d.txt", 30, "line 30"),
        ("+", "a b/c d.txt", 30, "++ diff --git a/x b/x"),
        ("-", "gone", 1, "-- sql"),
        ("+", 'é "q"\t.txt', 1, "no newline"),
    ]
    assert ("file", "new name", 0, "new name") in patch.lines
    assert any(line.path == "bin" and line.text.startswith("Binary") for line in patch.lines)
    assert patch.size == "5 files +2 -2"
    assert as_message({changed[2]: "Keep it.", changed[1]: "Why?"}, "Two things.") == (
        "Two things.\n\na b/c d.txt:30\n> ++ diff --git a/x b/x\nWhy?\n\n"
        "gone:1 (a removed line)\n> -- sql\nKeep it."
    )
    text, cut = read_patch(repo, old, new, 100)
    assert (len(text), cut) == (100, True)
    huge = parse(new, "diff --git a/f b/f\n@@ -0,0 +1,99999 @@\n" + "+x\n" * 99_999, False)
    assert (len(huge.lines), huge.cut) == (MOST_LINES, True)
