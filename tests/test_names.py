"""A name means one thing."""

import ast
from collections import Counter
from pathlib import Path

import gitdag


def test_no_two_classes_have_the_same_name():
    names = Counter(
        node.name
        for path in Path(gitdag.__file__).parent.rglob("*.py")
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.ClassDef)
    )
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []
