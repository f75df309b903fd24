"""Rules of the package's layout that import-linter cannot see."""

import ast
import re
from collections import Counter
from functools import cache
from pathlib import Path

import bdl_assets
from bdl_assets.inference import METHODS
from bdl_assets.kinds import KINDS
from bdl_assets.store.schema import derived_tables

ROOT = Path(bdl_assets.__file__).parent


@cache
def trees():
    files = ROOT.rglob("*.py")
    return {path.relative_to(ROOT): ast.parse(path.read_text("utf-8")) for path in files}


def nodes(node_type, outside=()):
    return [
        (path, node)
        for path, tree in trees().items()
        if path.parts[0] not in outside
        for node in ast.walk(tree)
        if isinstance(node, node_type)
    ]


def test_no_two_classes_share_a_name():
    names = Counter(node.name for _, node in nodes(ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_only_inference_knows_a_method_by_its_name():
    constants = nodes(ast.Constant, outside=["inference"])
    assert [(str(path), node.value) for path, node in constants if node.value in METHODS] == []


def test_every_product_s_table_belongs_to_a_kind():
    declared = {table for kind in KINDS for table in kind.tables}
    assert declared == set(derived_tables()) - {"figures", "figure_fits", "findings", "traces"}


def test_the_files_that_the_developers_guide_names_exist():
    guide = (ROOT.parent / "docs" / "development.md").read_text("utf-8")
    named = re.findall(r"`(\w+/[\w/]+\.(?:py|sql))`", guide)
    assert len(named) > 10
    assert [name for name in named if not (ROOT / name).exists()] == []
