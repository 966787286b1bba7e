"""The JSON Schema of workflow files and the reference tables, both made from the table of keys."""

from gitdag.config import keys
from gitdag.config.keys import Key, Schema, Scope

_TABLES = {
    "Workflow keys": keys.WORKFLOW_KEYS,
    "Task keys": keys.TASK_KEYS,
    "Settings, for a task, a workflow or a config file": keys.SETTING_KEYS,
    "Keys for config files only": keys.CONFIG_KEYS,
    "Keys of `[agents.NAME]`": keys.AGENT_KEYS,
    "Keys of `mergeConflictAgent`": keys.CONFLICT_KEYS,
    "Keys of `forEach`, which takes one": keys.FOR_EACH_KEYS,
    "Keys of `fallback` and `reviewer`": keys.CHOICE_KEYS,
    "Keys of `sandbox`": keys.SANDBOX_KEYS,
}


def json_schema() -> Schema:
    """Describes the usual spelling of keys and values; the loader takes others too."""
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "git cdg workflow",
        **_object(keys.WORKFLOW),
        "definitions": {
            "task": _object(keys.TASK),
            "agent": _object(keys.AGENT),
            "mergeConflictAgent": _object(keys.CONFLICT),
            "forEach": _object(keys.FOR_EACH),
            "choice": _object(keys.CHOICE),
            "sandbox": _object(keys.SANDBOX),
        },
    }


def reference() -> str:
    heading = "| Key | Value | Meaning | Default |\n|---|---|---|---|\n"
    tables = (f"### {title}\n\n{heading}{''.join(map(_row, of))}" for title, of in _TABLES.items())
    return "\n".join(tables)


def _object(scope: Scope) -> Schema:
    properties = {
        name: {"description": f"{key.meaning} Default: {key.default}.", **key.kind.schema}
        for key in scope.keys
        for name in (key.name, key.alias)
        if name
    }
    return {
        "type": "object",
        "properties": properties,
        "required": [key.name for key in scope.keys if key.default == "required"],
        "additionalProperties": False,
    }


def _row(key: Key) -> str:
    names = f"`{key.name}`" + (f" or `{key.alias}`" if key.alias else "")
    return f"| {names} | {key.kind.label} | {key.meaning} | {key.default} |\n"
