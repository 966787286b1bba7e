"""A forge's issues."""

from collections.abc import Sequence

from gitdag.forge.facts import Issue
from gitdag.importing.items import FINISHED, ONLY_TESTS, Item, Source, only_runs_tests, tell_parts


def read_issues(issues: Sequence[Issue]) -> Source:
    ids = {issue.name: str(issue.number) for issue in issues}
    parents = {child: ids[issue.name] for issue in issues for child in issue.children}
    source = Source("issues", [], notes=[])
    for issue in issues:
        prompt = f"{issue.title}\n\n{issue.body}".replace("\r\n", "\n").strip()
        item = Item(ids[issue.name], issue.name, issue.title, prompt, closes=issue.name)
        item.parent = parents.get(issue.name)
        item.needs = [ids[other] for other in issue.blocked_by if other in ids]
        if not issue.is_open:
            item.left_out = FINISHED
        elif outside := [other for other in issue.blocked_by if other not in ids]:
            item.left_out, item.is_postponed = (
                f"is blocked by {outside[0]}, which was not chosen",
                True,
            )
        elif only_runs_tests(issue.title, issue.body):
            item.left_out = ONLY_TESTS
        elif not issue.is_by_a_member:
            source.notes.append(f"{issue.name} is by an outsider, so read its prompt with care")
        source.items.append(item)
    tell_parts(source.items)
    return source
