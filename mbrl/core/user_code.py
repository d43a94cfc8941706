"""Settings that name the user's own functions and classes, as `module:name`."""

import pkgutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any, Self

from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from mbrl.core.out_of_memory import ADVICE, is_out_of_memory
from mbrl.core.redaction import redacted_text
from mbrl.errors import InputError, RunError

UNTRUSTED = "untrusted"
"""The validation context for settings that come from a file, and not from the user."""


class Given(str):
    """The name of an object that was passed from Python, which no import would find."""

    target: Any

    @classmethod
    def of(cls, name: str, target: Any) -> Self:
        given = cls(name)
        given.target = target
        return given


class Untrusted(str):
    """A name that a file gave."""


def name_of(code: Any) -> str:
    name = f"{code.__module__}:{getattr(code, '__qualname__', type(code).__name__)}"
    # In a notebook or a script, the same name soon means another function.
    with suppress(ImportError, AttributeError, ValueError):
        if code.__module__ != "__main__" and pkgutil.resolve_name(name) is code:
            return name
    return Given.of(name, code)


def is_out_of_reach(name: str) -> bool:
    """Whether it names a lambda, a local function, or a part of a script other than this one."""
    module, _, inside = name.removesuffix("()").partition(":")
    in_other_script = module == "__main__" and not hasattr(
        sys.modules[module], inside.split(".")[0]
    )
    return "<" in inside or in_other_script


def resolve(key: str, name: str) -> Any:
    """What the setting `key` names."""
    if isinstance(name, Given):
        return name.target
    if is_out_of_reach(name):
        raise InputError(
            f"{key}={name} was given from Python, and no import finds it; pass it again from "
            f"Python, to mbrl.train or else as code={{{key!r}: ...}}"
        )
    if isinstance(name, Untrusted):
        raise InputError(
            f"the run names code, {key}={name}, which is run only if you pass --trust-code"
        )
    try:
        return pkgutil.resolve_name(name.removesuffix("()"))
    except Exception as error:
        raise InputError(f"{key}={name} cannot be imported: {describe(error)}") from error


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {redacted_text(str(error))}"


@contextmanager
def blamed(culprit: str, failure: type[InputError | RunError]) -> Iterator[None]:
    """Report an exception in the user's code as `failure`, with its place."""
    try:
        yield
    except InputError, RunError:
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        event = ADVICE if is_out_of_memory(error) else f"raised {describe(error)}"
        raise failure(f"{culprit} {event} ({frame.filename}, line {frame.lineno})") from error


def _as_name(given: Any, info: ValidationInfo) -> str:
    if isinstance(given, str):
        return Untrusted(given) if info.context == UNTRUSTED and type(given) is str else given
    raise ValueError("should be text")


# Pydantic's own `str` would turn the subclasses above into plain text.
Name = Annotated[str, PlainValidator(_as_name), PlainSerializer(str, return_type=str)]
