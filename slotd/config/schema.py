"""The job file's JSON Schema, for editors. `python -m slotd.config.schema` prints it."""

import json
from typing import Any

from pydantic import ConfigDict, TypeAdapter, with_config

from slotd.config import models
from slotd.config.values import LONGEST_NAME, NONE_WORDS

Schema = dict[str, Any]

_UNSET = {"$ref": "#/$defs/none"}


def _or_unset(*schemas: Schema) -> Schema:
    return {"anyOf": [*schemas, _UNSET]}


def _as_typed(schema: Schema) -> Schema:
    """Add what the loader allows for every key: `none`, and one value in place of a list."""
    description = schema.pop("description")
    schema.pop("title", None)
    forms = [schema]
    if schema.get("type") == "array":
        forms.append(schema["items"])
        if schema["items"].get("type") not in ("string", ["string", "number"]):
            forms.append({"type": "string", "pattern": ","})
    return {"description": description, **_or_unset(*forms)}


def _table(model: Any) -> Schema:
    # Descriptions are read from the source, which is too slow to do at every start.
    with_config(ConfigDict(use_attribute_docstrings=True))(model)
    schema = TypeAdapter(model).json_schema()
    properties = {key: _as_typed(value) for key, value in schema["properties"].items()}
    return {"type": "object", "properties": properties, "additionalProperties": False}


def job_file_schema() -> Schema:
    sections = models.SECTIONS | models.NAMED_SECTIONS
    tables = {model.__name__: _table(model) for model in sections.values()}
    top = _table(models.FileKeys)
    names = {"pattern": r"^([A-Za-z0-9_.:@-]|[^\x00-\x7f])+$", "maxLength": LONGEST_NAME}
    for key, model in sections.items():
        schema = _or_unset({"$ref": f"#/$defs/{model.__name__}"})
        if key in models.NAMED_SECTIONS:
            named = {"type": "object", "propertyNames": names, "additionalProperties": schema}
            schema = _or_unset(named)
        top["properties"][key] = schema
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "slotd job file",
        **top,
        "patternProperties": {"^x-": {"description": "Ignored: a place for anchors."}},
        "$defs": {"none": {"enum": [None, *NONE_WORDS]}, **tables},
    }


if __name__ == "__main__":
    print(json.dumps(job_file_schema(), indent=2))
