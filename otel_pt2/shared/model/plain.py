"""The base of events and facts, of which a job loads about eighty kinds."""

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

from typing_extensions import dataclass_transform


@dataclass_transform(field_specifiers=(field,))
class Plain:
    """Each subclass is a dataclass. They share two methods, since making those slows an import."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        dataclass(cls, eq=False, repr=False)

    def __eq__(self, other: object) -> bool:
        compared = (each.name for each in fields(self) if each.compare)
        return type(other) is type(self) and all(
            getattr(self, name) == getattr(other, name) for name in compared
        )

    def __repr__(self) -> str:
        values = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self))
        return f"{type(self).__name__}({', '.join(values)})"
