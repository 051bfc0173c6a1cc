"""`firesteel check`: lists what programs use that Firesteel lacks, without running them."""

import ast
import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

from firesteel.cli._check import _uses


def run(paths: list[str]) -> int:
    """Gives 1 if something is lacking, and 2 if something could not be read."""
    trees: dict[str, ast.Module] = {}
    problems: list[str] = []
    for file in (file for path in paths for file in _files(path, problems)):
        try:
            trees[file] = _parse(file)
        except OSError as error:
            problems.append(f"cannot read {file}: {error.strerror}")
        except SyntaxError as error:
            python = "{}.{}".format(*sys.version_info)
            problems.append(
                f"{file}:{error.lineno or 1}: not valid in Python {python}: {error.msg}"
            )
        except (ValueError, RecursionError, MemoryError) as error:
            problems.append(f"cannot parse {file}: {error}")

    own_functions = [name for tree in trees.values() for name in _uses.registered(tree)]
    count = 0
    for file, tree in trees.items():
        for line, reason in _uses.lacking_in(tree, own_functions):
            print(f"{file}:{line}: {reason}")
            count += 1
    if trees:
        found = f"{count} {'use' if count == 1 else 'uses'} of what" if count else "nothing that"
        print(f"Found {found} Firesteel lacks in {len(trees)} file{'s' * (len(trees) > 1)}.")
    for problem in problems:
        print(f"firesteel: {problem}", file=sys.stderr)
    return 2 if problems else int(count > 0)


def _parse(file: str) -> ast.Module:
    if file.endswith(".ipynb"):
        raise ValueError("it is a notebook; convert it with `jupyter nbconvert --to script`")
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(Path(file).read_bytes(), file)


def _files(path: str, problems: list[str]) -> Iterator[str]:
    def note(error: OSError) -> None:
        problems.append(f"cannot read {error.filename}: {error.strerror}")

    if not os.path.isdir(path):
        yield path
        return
    files = []
    for folder, folders, names in os.walk(path, onerror=note):
        folders[:] = [name for name in folders if _is_the_projects(Path(folder, name))]
        files += [str(Path(folder, name)) for name in names if name.endswith(".py")]
    if not files:
        problems.append(f"there is no Python file in {path}")
    yield from sorted(files)


def _is_the_projects(folder: Path) -> bool:
    is_installed = folder.name == "site-packages" or os.path.exists(folder / "pyvenv.cfg")
    return not (folder.name.startswith(".") or is_installed)
