"""What every stock MicroPython from 1.23 has, and a check of a program against that.

Stubs describe built-ins much as CPython has them, so these come from the tables in MicroPython's `py/` and
`extmod/`, under the settings of its rp2, esp32, stm32 and nrf (nRF52840) ports, for each release from 1.23.0 to
1.28.0 and the preview of 1.29. They list what the firmware is likely to want. Look there before adding more.

After a name comes how many positional arguments it takes, not counting `self`, and then its keywords.
"""

import ast
import math

from motewatch.image.scopes import variables_of


def _table(text):
    entries = {}
    for name, *parts in (entry.split(":") for entry in text.split()):
        least, dash, most = (parts or ["0-"])[0].partition("-")
        entries[name] = int(least), int(most) if most else math.inf if dash else int(least), parts[1:]
    return entries


# `next` takes a default only from 1.25.
BUILT_INS = _table("""
    abs:1 all:1 any:1 bin:1 bool:0-1 bytearray:0-3 bytes:0-3 callable:1 chr:1 classmethod:1 dict:0-1 divmod:2
    enumerate:1-2:start filter:2 float:0-1 frozenset:0-1 getattr:2-3 hasattr:2 hash:1 hex:1 id:1 int:0-2 isinstance:2
    issubclass:2 iter:1 len:1 list:0-1 map:2- max:1-:key:default memoryview:1 min:1-:key:default next:1 object:0
    open:1-2 ord:1 pow:2-3 print:0-:sep:end:file property:1 range:1-3 repr:1 reversed:1 round:1-2 set:0-1 setattr:3
    sorted:1:key:reverse staticmethod:1 str:0-3 sum:1-2 super:0-2 tuple:0-1 type:1-3 zip:0- __import__:1-5
    ArithmeticError AssertionError AttributeError BaseException EOFError Exception ImportError IndexError KeyError
    KeyboardInterrupt LookupError MemoryError NameError NotImplementedError OSError OverflowError RuntimeError
    StopIteration SystemExit TypeError UnicodeError ValueError ZeroDivisionError
""")
MODULES = {
    name: _table(text)
    for name, text in {
        "array": "array:1-2",
        "binascii": "a2b_base64:1 b2a_base64:1:newline crc32:1-2 hexlify:1-2 unhexlify:1",
        "gc": "collect:0 disable:0 enable:0 mem_alloc:0 mem_free:0 threshold:0-1",
        "hashlib": "sha256:0-1",
        "io": "BytesIO:0-1 StringIO:0-1",
        "json": "dump:2:separators dumps:1:separators load:1 loads:1",
        "math": "ceil:1 exp:1 floor:1 frexp:1 isfinite:1 isinf:1 isnan:1 ldexp:2 log:1-2 pow:2 sqrt:1",
        "micropython": "const:1 heap_lock:0 heap_unlock:0 kbd_intr:1 schedule:2",
        "os": "ilistdir:0-1 listdir:0-1 mkdir:1 remove:1 rename:2 stat:1 statvfs:1 sync:0 urandom:1",
        "select": "POLLERR POLLHUP POLLIN POLLOUT poll:0",
        "struct": "calcsize:1 pack:1- pack_into:3- unpack:2 unpack_from:2-3",
        "sys": "exit:0-1 implementation modules platform print_exception:1-2 stdin stdout",
        # The nrf port has no `time.time`.
        "time": "sleep:1 sleep_ms:1 sleep_us:1 ticks_add:2 ticks_diff:2 ticks_ms:0 ticks_us:0",
    }.items()
}
# Of strings, bytes, containers, numbers, files, hashes, pollers, exceptions and `sys`. The byte order is optional
# only from 1.24, and `startswith` takes an end only from 1.25.
ATTRIBUTES = _table("""
    add:1 append:1 clear:0 copy:0 count:1-3 decode:0-2 discard:1 encode:0-2 endswith:1-2 extend:1 find:1-3
    format:0- from_bytes:2 fromhex:1 get:1-2 hex:0-1 index:1-3 insert:2 isdigit:0 items:0 join:1 keys:0 lower:0
    lstrip:0-1 partition:1 pop:0-2 remove:1 replace:2-3 reverse:0 rfind:1-3 rpartition:1 rsplit:0-2 rstrip:0-1
    setdefault:1-2 sort:0:key:reverse split:0-2 splitlines:0 startswith:1-2 strip:0-1 to_bytes:2 update:1 upper:0
    values:0 close:0 flush:0 getvalue:0 read:0-1 readinto:1-2 readline:0-1 seek:1-2 tell:0 write:1-3 digest:0
    ipoll:0-2 modify:2 poll:0-1 register:1-2 unregister:1 args errno buffer _mpy __init__
""")
# These differ from port to port, so each port's stubs speak for them.
HARDWARE = {"machine", "network", "espnow", "socket"}
_COMPILERS_OWN = {"const", "micropython", "ptr8", "ptr16", "ptr32"}


def faults(source, hardware_names=(), absent=()):
    """What the program uses that some stock MicroPython lacks, given the names of its hardware and of code left out."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        for field in {"annotation", "returns"} & {*node._fields}:
            setattr(node, field, None)  # MicroPython skips them
    nodes, variables = list(ast.walk(tree)), variables_of(tree)
    calls = {node.func: node for node in nodes if isinstance(node, ast.Call)}
    parents = {node.value: node for node in nodes if isinstance(node, ast.Attribute)}
    own = {each.name for each in variables if isinstance(each.scope, ast.ClassDef)}
    own |= {node.attr for node in parents.values() if isinstance(node.ctx, ast.Store)}
    imports = {
        alias: (node.module, alias.name) if isinstance(node, ast.ImportFrom) else (alias.name, None)
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    wanted = {}  # for each use: its name, and the table that must have it
    for node in parents.values():
        if node.attr not in own and (node.attr in ATTRIBUTES or node.attr not in hardware_names):
            wanted[node] = node.attr, ATTRIBUTES
    for variable in variables:
        module, member = imports.get(next(iter(variable.bindings), None), (None, None))
        for use in variable.uses:
            if variable.name in _COMPILERS_OWN and (
                use not in parents or parents[use].attr in ("viper", "machine_code")
            ):
                wanted.pop(parents.get(use), None)
            elif not variable.bindings and variable.name not in absent:
                wanted[use] = variable.name, BUILT_INS
            elif module in HARDWARE:
                wanted.pop(parents.get(use), None)
            elif member:
                wanted[use] = member, MODULES.get(module, {})
            elif module and use in parents:
                wanted[parents[use]] = parents[use].attr, MODULES.get(module, {})
    found = [node for node, (name, table) in wanted.items() if not _fits(table.get(name), calls.get(node))]
    found += [alias for alias, (module, _) in imports.items() if module not in {*MODULES, *HARDWARE}]
    found += filter(_is_unsupported, nodes)
    return sorted({ast.unparse(calls.get(node, node)) for node in found})


def _fits(entry, call):
    if not entry or not call:
        return bool(entry)
    least, most, keywords = entry
    plain = [argument for argument in call.args if not isinstance(argument, ast.Starred)]
    is_enough = len(plain) >= least or len(plain) < len(call.args)
    return is_enough and len(plain) <= most and all(each.arg in keywords for each in call.keywords)


def _is_unsupported(node):
    match node:
        case ast.Call(ast.Attribute(_, "startswith" | "endswith"), [ast.Tuple(), *_]):
            return True  # before 1.25
        case ast.Call(ast.Attribute(_, "find" | "rfind"), [ast.Constant(int()), *_]):
            return True  # before 1.29
        case ast.Call(
            ast.Attribute(_, "extend"), [ast.GeneratorExp() | ast.ListComp() | ast.List() | ast.Tuple()]
        ):
            return True  # an array takes only a buffer before 1.26. For a list, write +=
        case ast.Slice(step=ast.expr()) | ast.Raise(cause=ast.expr()):
            return True  # in every version. Only a list takes a step
    return False
