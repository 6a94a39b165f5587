"""No message that the console can show names an option or a command, since its users have neither."""

import ast
import re
from pathlib import Path

import grimp

import seedsight

SOURCE = Path(seedsight.__file__).parents[1]
COMMAND_LINE_WORDS = re.compile(r"(?<![\w-])--[a-z]|`(seedsight|reseed|train|count) ")
COMMAND_LINE_ONLY = {
    "console/web/server.py": {"_listen"},
    "files.py": {"refuse_existing"},
    "hardware/agent/pairing.py": {"read_agent_keys"},
    "hardware/gates/emulated_agent.py": {"start"},
    "labels/formats/cell_counter.py": {"read_cell_counter"},
    "operation/evaluating.py": {"evaluate"},
    "operation/new_rig.py": {"new_rig"},
    "operation/run_folder.py": {"lot_to_repeat", "check_folder"},
    "operation/runs.py": {"replay_run"},
    "records/lots.py": {"read_lot_to_change"},
    "training/config.py": {"__post_init__"},
    "training/tasks/class_seeds.py": {"class_seeds_for"},
    "training/tasks/seeds.py": {"teach_seeds"},
    "training/tasks/trays.py": {"_cell_task", "_seed_task"},
    "trays/cells.py": {"lacks_empty_class"},
}
"""Functions whose messages about options the console cannot cause, since it never sets those options."""


def shown_texts(node, excused):
    """All text but docstrings, an error's `hint`, and a `command` that a page offers for copying."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    is_hint = isinstance(node, ast.keyword) and node.arg == "hint"
    is_command = isinstance(node, ast.Call) and getattr(node.func, "id", None) == "command"
    is_excused = isinstance(node, ast.FunctionDef) and node.name in excused
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (is_docstring or is_hint or is_command or is_excused):
        for child in ast.iter_child_nodes(node):
            yield from shown_texts(child, excused)


def test_no_module_that_the_console_uses_has_such_a_message():
    graph = grimp.build_graph("seedsight", cache_dir=None)
    used = graph.find_upstream_modules("seedsight.console", as_package=True)
    modules = used | graph.find_descendants("seedsight.console")
    files = [path for module in modules if (path := SOURCE / f"{module.replace('.', '/')}.py").is_file()]
    assert SOURCE / "seedsight/hardware/plc.py" in files
    found = [
        f"{path.relative_to(SOURCE)}: {text}"
        for path in sorted(files)
        for text in shown_texts(
            ast.parse(path.read_text("utf-8")),
            COMMAND_LINE_ONLY.get(path.relative_to(SOURCE / "seedsight").as_posix(), ()),
        )
        if COMMAND_LINE_WORDS.search(text)
    ]
    assert not found, "move the option into the error's `hint`:\n" + "\n".join(found)
