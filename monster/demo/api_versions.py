"""What differs between API versions: the fields of each record, and how a number is written.

A template lists a record's fields in slurmrestd's order, with the values of those that never vary.
"""

import functools
from collections.abc import Mapping
from importlib import resources

import msgspec
from msgspec import Raw

from monster.errors import SettingsError

API_VERSIONS = (38, 40, 41, 42)

Record = dict[str, object]

UNSET = Raw(b'{"set":false,"infinite":false,"number":0}')
INFINITE = Raw(b'{"set":false,"infinite":true,"number":0}')

# One template serves 40 to 42, less these fields.
_NEW_IN_42 = {"priority_by_partition", "required_switches", "responding", "primary"}
_ABSENT = {
    40: _NEW_IN_42 | {"gpu_spec", "res_cores_per_gpu", "select_type"},
    41: _NEW_IN_42,
    42: {"minimum_switches", "exclusive", "oversubscribe", "show_flags"},
}


class ApiVersion:
    """Writes records and numbers as one version of slurmrestd's API does."""

    def __init__(self, version: int) -> None:
        if version not in API_VERSIONS:
            raise SettingsError(f"the simulator speaks API versions {API_VERSIONS}, not {version}")
        self.version = version
        self.is_v38 = version < 40
        file = resources.files("monster.demo") / "templates" / ("v38.json" if self.is_v38 else "v40.json")
        templates = msgspec.json.decode(file.read_bytes(), type=dict[str, dict[str, Raw]])
        absent = _ABSENT.get(version, set())
        self._templates: dict[str, Record] = {
            name: {key: value for key, value in template.items() if key not in absent}
            for name, template in templates.items()
        }

    def number(self, value: float | None) -> object:
        """Writes a number that may be unset."""
        if self.is_v38:
            return value
        return UNSET if value is None else {"set": True, "infinite": False, "number": value}

    def record(self, name: str, values: Mapping[str, object]) -> Record:
        """Fills in a template. Values for fields that this version lacks are dropped."""
        template = self._templates[name]
        record = {**template, **values}
        # Keys that the template lacks went to the end.
        while len(record) > len(template):
            record.popitem()
        return record


api_version_of = functools.cache(ApiVersion)
