"""Changing a YAML file from a form, and leaving the rest of it as it was written."""

import os
import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from io import BytesIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from labapp.protocol.document import Document

_COMMENT = re.compile(r"(?:^|(?<=\s))#.*?(?=\s*$)", re.MULTILINE)
_RANGE = re.compile(r"(?:from\s+)?(\S+)\s+to\s+(\S+?),?\s+(?:step|by)\s+(\S+)", re.IGNORECASE)


def edited(document: Document | None, values: Mapping[str, Any]) -> bytes:
    """`values` are text, as in `Document.data`; None removes a key, and keys that are not given stay."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 120
    yaml.indent(mapping=2, sequence=4, offset=2)
    root = yaml.load(document.source) if document else CommentedMap()
    before = _dumped(yaml, root)
    _update(root, document.data if document else {}, values, depth=0)
    after = _dumped(yaml, root)
    # A comment belongs to the item before it, and would go with an item that is removed.
    kept = _COMMENT.findall(after)
    return (after + "".join(f"{comment}\n" for comment in _COMMENT.findall(before) if comment not in kept)).encode()


def axis_text(axis: Any) -> str:
    if isinstance(axis, dict):
        return f"{axis['from']} to {axis['to']} step {axis['step']}"
    return ", ".join(axis) if isinstance(axis, list) else axis or ""


def axis_from(text: str) -> Any:
    """`2 to 9 step 1`, `2, 3, 5` or `3`."""
    if found := _RANGE.fullmatch(text.strip()):
        return dict(zip(("from", "to", "step"), found.groups(), strict=True))
    values = re.split(r"[,;]?\s+|;", text.strip().rstrip(","))
    return values if len(values) > 1 else values[0] or None


def written_path(file: Path, folder: Path) -> str:
    """As a file in `folder` names it: relative if it is near, so that the two can be moved together."""
    file, folder = file.resolve(), folder.resolve()
    return Path(os.path.relpath(file, folder) if file.is_relative_to(folder.parent) else file).as_posix()


def _update(node: Any, old: Mapping[str, Any], new: Mapping[str, Any], depth: int) -> None:
    as_written = {str(key).strip().lower(): key for key in node}
    for key, value in new.items():
        written = as_written.get(key, key)
        if value is None:
            node.pop(written, None)
        elif value != old.get(key):
            node[written] = _changed(node.get(written), old.get(key), value, depth + 1)


def _changed(node: Any, old: Any, new: Any, depth: int) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        _update(node, old, (dict.fromkeys(old) if depth > 1 else {}) | new, depth)
        return node
    if not (isinstance(old, list) and isinstance(new, list)):
        return _styled(new, depth)
    for tag, start, end, first, last in reversed(
        SequenceMatcher(None, [*map(repr, old)], [*map(repr, new)]).get_opcodes()
    ):
        if tag == "equal":
            continue
        paired = min(end - start, last - first)
        for index in reversed(range(start + paired, end)):
            del node[index]
        for offset, item in enumerate(new[first:last]):
            if offset < paired:
                node[start + offset] = _changed(node[start + offset], old[start + offset], item, depth + 1)
            else:
                node.insert(start + offset, _styled(item, depth + 1))
    return node


def _styled(value: Any, depth: int) -> Any:
    """Numbers without quotes, and short lists on one line."""
    node: Any
    if isinstance(value, dict):
        node = CommentedMap({key: _styled(item, depth + 1) for key, item in value.items() if item is not None})
    elif isinstance(value, list):
        node = CommentedSeq([_styled(item, depth + 1) for item in value])
    elif re.fullmatch(r"-?(0|[1-9][0-9]{0,18})(\.[0-9]{0,4}[1-9])?", value):
        return float(value) if "." in value else int(value)
    else:
        return {"true": True, "false": False}.get(value, value)
    if depth > 1 or len(str(value)) < 50:
        node.fa.set_flow_style()
    return node


def _dumped(yaml: YAML, root: Any) -> str:
    file = BytesIO()
    yaml.dump(root, file)
    return file.getvalue().decode()
