"""Putting stand-ins in place of functions and methods, also where code has already taken hold of them.

A module may have done `from time import sleep`, or made a lock, long before a run. So a function is changed where it
lies, and a compiled class gets new methods. Both need CPython.
"""

import ctypes
import gc
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial, wraps
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, TypeVar

Function = Callable[..., Any]
_Decorated = TypeVar("_Decorated", bound=Function)
RESUMABLE = inspect.CO_COROUTINE | inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_IS_IMMUTABLE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
_TAKES_A_TUPLE_AND_A_DICT = 3  # METH_VARARGS | METH_KEYWORDS
_INHERITED = object()


@dataclass(frozen=True)
class _StandIn:
    owner: Any
    name: str
    function: Function


_DECLARED: list[_StandIn] = []
_UNDO: list[Callable[[], object]] = []


def stands_in_for(owner: object, names: str) -> Callable[[_Decorated], _Decorated]:
    """The function gets the real one as its first argument. A name that this Python lacks is skipped."""

    def declare(function: _Decorated) -> _Decorated:
        _DECLARED.extend(_StandIn(owner, name, function) for name in names.split() if hasattr(owner, name))
        return function

    return declare


def are_in_place() -> bool:
    return bool(_UNDO)


def put_all_in_place() -> None:
    for each in _DECLARED:
        put_in_place(each.owner, each.name, each.function)


def take_all_away() -> None:
    while _UNDO:
        _UNDO.pop()()


def put_in_place(owner: Any, name: str, function: Function) -> None:
    real = getattr(owner, name)
    if isinstance(real, BuiltinFunctionType) and isinstance(real.__self__, ModuleType):
        _redirect(real, function)
        return
    if isinstance(real, FunctionType) and not real.__closure__ and not real.__code__.co_flags & RESUMABLE:
        _swap_the_code(real, function)
        return

    @wraps(real)
    def stand_in(*arguments: Any, **options: Any) -> Any:
        return function(real, *arguments, **options)

    replace(owner, name, stand_in)


def _swap_the_code(original: FunctionType, function: Function) -> None:
    real = FunctionType(original.__code__, original.__globals__, original.__name__, original.__defaults__)
    real.__kwdefaults__ = original.__kwdefaults__

    def stand_in(*arguments: Any, **options: Any) -> Any:
        target: Any = "the target"  # It will have the globals of the original, so this constant is replaced.
        return target(*arguments, **options)

    constants = (partial(function, real) if each == "the target" else each for each in stand_in.__code__.co_consts)
    _UNDO.append(partial(setattr, original, "__code__", original.__code__))
    original.__code__ = stand_in.__code__.replace(co_consts=tuple(constants))
    replace(original, "__wrapped__", real)  # Which keeps its signature.


def replace(owner: Any, name: str, value: object) -> None:
    _UNDO.append(partial(_set, owner, name, vars(owner).get(name, _INHERITED)))
    _set(owner, name, value)


def _set(owner: Any, name: str, value: object) -> None:
    if isinstance(owner, type) and owner.__flags__ & _IS_IMMUTABLE:
        (members,) = gc.get_referents(vars(owner))
        members[name] = value
        if value is _INHERITED:
            del members[name]
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))
    elif value is _INHERITED:
        delattr(owner, name)
    else:
        setattr(owner, name, value)


class _Definition(ctypes.Structure):
    """CPython's PyMethodDef."""

    _fields_ = (("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p))


def _redirect(builtin: BuiltinFunctionType, function: Function) -> None:
    """The fields are those of CPython's PyCFunctionObject. One assignment changes them, so no thread sees half."""
    fields = (ctypes.c_void_p * 5).from_address(id(builtin) + object.__basicsize__)
    definition, module, _, _, vectorcall = fields
    if module != id(builtin.__self__):
        raise NotImplementedError("this Python lays out its compiled functions in another way")

    def point_at(definition: int | None, module: int | None, vectorcall: int | None) -> None:
        fields[:] = [definition, module, fields[2], fields[3], vectorcall]

    new_definition, new_module = _detour(definition, builtin.__self__, builtin.__name__, function)
    _UNDO.append(partial(point_at, definition, module, vectorcall))
    point_at(ctypes.addressof(new_definition), id(new_module), None)


@cache  # Which also keeps both alive.
def _detour(definition: int, module: ModuleType, name: str, function: Function) -> tuple[_Definition, ModuleType]:
    """A definition that calls its module, and a module that can be called. So the function still pickles by name."""
    make = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    real = make(("PyCFunction_NewEx", ctypes.pythonapi))(definition, module, None)
    kind = type("StandIn", (ModuleType,), {"__call__": staticmethod(partial(function, real))})
    call = ctypes.cast(ctypes.pythonapi.PyObject_Call, ctypes.c_void_p)
    return _Definition(name.encode(), call, _TAKES_A_TUPLE_AND_A_DICT), kind(module.__name__)
