"""The link check on real vLLM: false alarms, planted faults, a whole release as one patch, and speed.

python -m benchmarks.link_check [--seed N] [--functions N] [--faults N] [--releases V ...] [--pair V V]
"""

import argparse
import ast
import copy
import gc
import random
import statistics
import time
from collections import Counter, defaultdict

from patchkit.check.links import link_problems
from tests.support import releases

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
PLANTED = "planted_fault"


class Files:
    """A package in memory, as the link check sees one."""

    def __init__(self, files, trees=None, base=None):
        self.files, self.trees, self.base = files, trees or {}, base
        self.touched = set()

    @classmethod
    def of_release(cls, version):
        root = releases.tree(version)
        found = (path for path in (root / "vllm").rglob("*") if path.is_file() and path.suffix != ".pyc")
        return cls({path.relative_to(root).as_posix(): path.read_bytes() for path in found})

    def with_tree(self, path, tree):
        """The package with one file changed. The file's text is made only if it is read."""
        return Files(self.files, {path: tree}, self)

    def tree(self, path):
        self.touched.add(path)
        if path not in self.trees:
            if self.base:
                return self.base.tree(path)
            try:
                self.trees[path] = ast.parse(self.files[path])
            except (KeyError, SyntaxError):
                self.trees[path] = None
        return self.trees[path]

    def read(self, path):
        self.touched.add(path)
        if self.base and path in self.trees:
            return ast.unparse(ast.fix_missing_locations(self.trees[path])).encode()
        return self.files.get(path)

    def paths(self):
        return self.files.keys()

    def prefetch(self, paths):
        pass


def may_hold(node, line):
    first = (getattr(node, "decorator_list", None) or [node])[0]
    return not hasattr(node, "lineno") or first.lineno <= line <= node.end_lineno


def edited(node, old, new):
    """`node` with `old` replaced by the nodes `new`. Only the ancestors are copied, as when patching."""
    for field, value in ast.iter_fields(node):
        for index, child in enumerate(value if isinstance(value, list) else [value]):
            if not isinstance(child, ast.AST) or not may_hold(child, old.lineno):
                continue
            replacement = new if child is old else [edited(child, old, new)]
            if replacement != [child]:
                node = copy.copy(node)
                if isinstance(value, list):
                    items = [*value[:index], *replacement, *value[index + 1 :]]
                    setattr(node, field, items or [ast.Pass()])
                else:
                    setattr(node, field, *replacement)
                return node
    return node


def sharing_nodes(before, after, changed):
    """`after`, with the original's own node for each statement that it has kept, as a patched tree has."""
    trees = {}
    for path in changed:
        if before.tree(path) and after.tree(path):
            kept = defaultdict(list)
            for node in ast.walk(before.tree(path)):
                if isinstance(node, ast.stmt):
                    kept[ast.dump(node)].append(node)

            class Share(ast.NodeTransformer):
                def visit(self, node, kept=kept):
                    same = kept.get(ast.dump(node)) if isinstance(node, ast.stmt) else None
                    return same.pop(0) if same else self.generic_visit(node)

            trees[path] = Share().visit(ast.parse(after.read(path)))
    return Files(after.files, trees)


def functions_in(tree):
    """Functions and methods; a nested function counts as part of the one around it."""
    pending = list(tree.body)
    while pending:
        node = pending.pop()
        if isinstance(node, FUNCTIONS):
            yield node
        elif not isinstance(node, ast.expr):
            pending += ast.iter_child_nodes(node)


def draw_functions(package, rng):
    """(path, function) without repeats, in random order, each function as likely as any other."""
    counts = {
        path: data.count(b"def ") for path, data in sorted(package.files.items()) if path.endswith(".py")
    }
    slots = [(path, slot) for path, count in counts.items() for slot in range(count)]
    rng.shuffle(slots)
    for path, slot in slots:
        tree = package.tree(path)
        found = list(functions_in(tree)) if tree else []
        if slot < len(found):
            yield path, found[slot]


def check_as_new(package, path, function):
    """The problems of a patch that adds this function to the release."""
    before = package.with_tree(path, edited(package.tree(path), function, []))
    return link_problems(before, package, [path])


class Planter:
    """Each method breaks one function, and gives (path, old node, new nodes, word that the report must hold).

    Sites are chosen by their syntax alone, not by what the check can resolve. None: the function has no site.
    """

    def __init__(self, package, path, function, rng):
        self.package, self.path, self.function, self.rng = package, path, function, rng
        self.tree = package.tree(path)
        self.nodes = [node for statement in function.body for node in ast.walk(statement)]
        self.imports = {
            alias.asname or alias.name: (statement, alias)
            for statement in self.tree.body
            if isinstance(statement, (ast.Import, ast.ImportFrom))
            for alias in statement.names
        }

    def _pick(self, wanted):
        found = [node for node in self.nodes if wanted(node)]
        return self.rng.choice(found) if found else None

    def _origin(self, name):
        """The absolute name under which a module-level import or definition knows `name`."""
        if any(getattr(statement, "name", None) == name for statement in self.tree.body):
            return f"vllm.{name}"
        statement, alias = self.imports.get(name, (None, None))
        if isinstance(statement, ast.ImportFrom):
            return f"vllm.{alias.name}" if statement.level else f"{statement.module}.{alias.name}"
        return alias.name if alias else ""

    def _call(self, constructor):
        return self._pick(
            lambda node: (
                isinstance(node, ast.Call)
                and isinstance(node.func, ast.Name)
                and self._origin(node.func.id).startswith("vllm.")
                and node.func.id.lstrip("_")[:1].isupper() == constructor
            )
        )

    def _method_call(self):
        return self._pick(
            lambda node: (
                isinstance(node, ast.Call)
                and isinstance(node.func, ast.Attribute)
                and ast.unparse(node.func.value) in ("self", "super()")
            )
        )

    def _changed(self, node, word=PLANTED, **fields):
        new = copy.copy(node)
        vars(new).update(fields)
        return self.path, node, [new], word

    def _with_keyword(self, call):
        return call and self._changed(call, keywords=[*call.keywords, ast.keyword(PLANTED, ast.Constant(0))])

    def _with_import(self, module, name):
        added = ast.ImportFrom(module, [ast.alias(name)], 0)
        return self._changed(self.function, body=[added, *self.function.body])

    def _imported_module(self):
        found = [getattr(statement, "module", None) or "" for statement, _ in self.imports.values()]
        found = [module for module in found if module.startswith("vllm.")]
        return self.rng.choice(found) if found else None

    def undefined_name(self):
        name = self._pick(lambda node: isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load))
        return name and self._changed(name, id=PLANTED)

    def missing_module(self):
        module = self._imported_module()
        return module and self._with_import(f"{module.rpartition('.')[0]}.{PLANTED}", "name")

    def missing_member(self):
        module = self._imported_module()
        return module and self._with_import(module, PLANTED)

    def missing_module_attribute(self):
        def on_module(node):
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                stem = self._origin(node.value.id).replace(".", "/")
                return node.value.id in self.imports and f"{stem}.py" in self.package.files
            return False

        attribute = self._pick(on_module)
        return attribute and self._changed(attribute, attr=PLANTED)

    def unknown_keyword_to_function(self):
        return self._with_keyword(self._call(constructor=False))

    def unknown_keyword_to_constructor(self):
        return self._with_keyword(self._call(constructor=True))

    def unknown_keyword_to_method(self):
        return self._with_keyword(self._method_call())

    def too_many_arguments(self):
        call = self._call(constructor=False)
        return call and self._changed(call, "positional", args=[*call.args, *[ast.Constant(0)] * 60])

    def missing_method(self):
        call = self._method_call()
        return call and self._changed(call.func, attr=PLANTED)

    def removed_import(self):
        name = self._pick(lambda node: isinstance(node, ast.Name) and node.id in self.imports)
        if not name:
            return None
        statement, alias = self.imports[name.id]
        if len(statement.names) == 1:
            return self.path, statement, [], name.id
        return self._changed(
            statement, name.id, names=[each for each in statement.names if each is not alias]
        )

    def _callee(self):
        """A function that this one calls, in the other module that defines it."""
        call = self._call(constructor=False)
        statement, alias = self.imports.get(call.func.id, (None, None)) if call else (None, None)
        path = f"{getattr(statement, 'module', None)}".replace(".", "/") + ".py"
        tree = self.package.tree(path)
        found = [node for node in tree.body if isinstance(node, FUNCTIONS)] if tree else []
        return path, next((node for node in found if node.name == alias.name), None)

    def removed_function(self):
        path, callee = self._callee()
        return callee and (path, callee, [], callee.name)

    def new_required_parameter(self):
        path, callee = self._callee()
        if not callee:
            return None
        arguments = copy.copy(callee.args)
        arguments.kwonlyargs = [*arguments.kwonlyargs, ast.arg(PLANTED)]
        arguments.kw_defaults = [*arguments.kw_defaults, None]
        return path, *self._changed(callee, args=arguments)[1:]


KINDS = [name for name in vars(Planter) if not name.startswith("_")]


def planted(package, kind, rng):
    """For one fault after another: whether the check caught it, and where it was."""
    for path, function in draw_functions(package, rng):
        if fault := getattr(Planter(package, path, function, rng), kind)():
            file, old, new, word = fault
            tree = edited(package.tree(file), old, new)
            assert tree is not package.tree(file)
            problems = link_problems(package, package.with_tree(file, tree), [file])
            yield any(word in problem.message for problem in problems), f"{file}:{old.lineno}"


def whole_release(old, new):
    before, after = Files.of_release(old), Files.of_release(new)
    changed = [path for path in {*before.files, *after.files} if before.read(path) != after.read(path)]
    return changed, link_problems(before, after, changed)


def small_patches(package, rng):
    """For patches that repeat one real statement: the seconds without parsing, and other files read."""
    for path, function in draw_functions(package, rng):
        simple = [node for node in ast.walk(function) if isinstance(node, (ast.Assign, ast.Expr))]
        if simple:
            statement = rng.choice(simple)
            tree = edited(package.tree(path), statement, [copy.deepcopy(statement), statement])
            link_problems(package, package.with_tree(path, tree), [path])
            after = package.with_tree(path, tree)
            start = time.process_time()
            link_problems(package, after, [path])
            yield time.process_time() - start, len(after.touched - {path})


def take(items, count):
    return [item for _, item in zip(range(count), items, strict=False)]


def show(problems):
    for file, message in problems:
        print(f"  {file}: {message}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--functions", type=int, default=3000, help="per release")
    parser.add_argument("--faults", type=int, default=50, help="per kind and release")
    parser.add_argument("--releases", nargs="*", default=["0.26.0", "0.31.0", "0.36.0"])
    parser.add_argument("--pair", nargs="*", default=["0.33.0", "0.34.0"], help="none to leave it out")
    parser.add_argument("--misses", action="store_true", help="list the faults that were not caught")
    options = parser.parse_args()
    gc.disable()  # with thousands of trees alive, collections would be most of the time
    caught, tried, costs = Counter(), Counter(), []
    for version in options.releases:
        gc.collect()
        package, rng = Files.of_release(version), random.Random(f"{options.seed} {version}")
        drawn = take(draw_functions(package, rng), options.functions)
        reports = sorted(problem for each in drawn for problem in check_as_new(package, *each))
        print(f"{version}: {len(drawn)} functions as new, {len(reports)} reports", flush=True)
        show(reports)
        reports = link_problems(Files({}), package, package.paths())
        print(f"{version}: the whole package as new, {len(reports)} reports", flush=True)
        show(reports)
        for kind in KINDS:
            for found, where in take(planted(package, kind, rng), options.faults):
                caught[kind] += found
                tried[kind] += 1
                if options.misses and not found:
                    print(f"  missed {kind} at {where}")
        costs += take(small_patches(package, rng), 200)
    for kind in tried:
        print(f"{kind.replace('_', ' '):32} {caught[kind]:4} of {tried[kind]} caught")
    if costs:
        seconds, reads = zip(*costs, strict=True)
        print(
            f"{len(costs)} one-statement patches: median {statistics.median(seconds) * 1000:.1f} ms, "
            f"mean {statistics.mean(seconds) * 1000:.1f} ms; {reads.count(0)} read no other file, "
            f"and none more than {max(reads)}"
        )
    if options.pair:
        changed, problems = whole_release(*options.pair)
        print(f"{' to '.join(options.pair)} as one patch: {len(changed)} files, {len(problems)} reports")
        show(problems)


if __name__ == "__main__":
    main()
