"""Finds each node's management controller, in the mapping file's rows or by a rule."""

import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import asdict, replace

from monster.errors import SettingsError
from monster.records import Alias
from monster.settings import HostRule

_ADDRESS = re.compile(r"[\d.]+\Z|[^:]*:")
_ESCAPE = re.compile(r"\\g<(\w+)>|\\([1-9]\d?)|\\.?")


def host_key(name: str) -> str:
    """The one spelling of a name: DNS ignores letter case and a final dot."""
    return name.lower().removesuffix(".")


def is_address(name: str) -> bool:
    return _ADDRESS.match(name) is not None


class HostMapping:
    """Finds the BMCs of nodes. A row of the file comes before a rule."""

    def __init__(
        self,
        hosts: dict[str, Alias] | None = None,
        rules: Sequence[HostRule] = (),
        warnings: Sequence[str] = (),
    ) -> None:
        self._hosts = hosts or {}
        # A row with only a rack or dates must not hide the row that has the node's BMC under another name.
        self._with_names = _Rows({name: row for name, row in self._hosts.items() if any(_names(row))})
        self._without_names = _Rows({name: row for name, row in self._hosts.items() if not any(_names(row))})
        self._rules = [_Rule(rule) for rule in rules]
        # A message for each value of the file that was left unknown, with its line and the remedy.
        self.warnings = tuple(warnings)

    @property
    def hosts(self) -> dict[str, Alias]:
        """The file's own rows, by each name as the file first spells it. No rule is applied to them."""
        return self._hosts

    def resolve(self, hostnames: dict[str, str | None]) -> dict[str, Alias]:
        """The aliases of the mapped nodes, given every node's OS hostname. Both are by Slurm's name."""
        if not self._hosts and not self._rules:
            return {}
        # Nodes with one OS hostname are several slurmd on one machine, and so share its controller.
        machines = {host_key(node): host_key(hostname or node) for node, hostname in hostnames.items()}
        contested = _contested_short_names(machines)
        aliases = {}
        for node, hostname in hostnames.items():
            names = [node]
            # A hostname that Slurm uses for another machine means that other machine.
            if hostname and hostname != node and machines.get(key := host_key(hostname), key) == key:
                names.append(hostname)
            if alias := self._find(names, contested):
                aliases[node] = alias
        return aliases

    def _find(self, names: list[str], contested: set[str]) -> Alias | None:
        keys = [host_key(name) for name in names]
        rows = self._with_names.matching(keys, contested)
        if len(rows) > 1:
            return None
        alias = rows.pop() if rows else None
        if not (alias and (alias.bmc or alias.bmc_address)):
            alias = _filled(alias, self._by_rule(names, contested))
        details = self._without_names.matching(keys, contested)
        return _filled(alias, details.pop()) if len(details) == 1 else alias

    def _by_rule(self, names: list[str], contested: set[str]) -> Alias | None:
        for name in names:
            short = _short(name)
            for spelling in [name] if short == name or host_key(short) in contested else [name, short]:
                for rule in self._rules:
                    if alias := rule.apply(spelling):
                        return alias
        return None


class _Rows:
    """Rows of the file, found by any form of a host's name."""

    def __init__(self, hosts: dict[str, Alias]) -> None:
        self._rows = {host_key(name): alias for name, alias in hosts.items()}
        by_names: dict[tuple[str | None, ...], Alias] = {}
        for name, alias in self._rows.items():
            if (short := _short(name)) != name:
                key = (short, *_names(alias))
                by_names[key] = _agreed(by_names[key], alias) if key in by_names else alias
        self._qualified_rows: dict[str | None, set[Alias]] = defaultdict(set)
        for key, alias in by_names.items():
            self._qualified_rows[key[0]].add(alias)

    def matching(self, keys: list[str], contested: set[str]) -> set[Alias]:
        """What the file may mean for one node; more than one alias if it is ambiguous."""
        if not self._rows:
            return set()
        ambiguous: set[Alias] = set()
        for key in keys:
            if key in self._rows:
                return {self._rows[key]}
            short = _short(key)
            if short in contested:
                continue
            if short != key:
                if short in self._rows:
                    return {self._rows[short]}
            # Where the node's other name gives its domain, a row in another domain is not about it.
            elif key in self._qualified_rows and not any(other.startswith(f"{key}.") for other in keys):
                if len(rows := self._qualified_rows[key]) == 1:
                    return set(rows)
                ambiguous = rows
        return ambiguous


class _Rule:
    def __init__(self, rule: HostRule) -> None:
        self._pattern = re.compile(rule.match.pattern, rule.match.flags | re.IGNORECASE)
        self._bmc = self._format_string(rule.bmc)
        self._address = self._format_string(rule.bmc_address or "")

    def apply(self, name: str) -> Alias | None:
        if not (match := self._pattern.fullmatch(name)):
            return None
        groups = (name, *match.groups(""))
        bmc = self._bmc.format(*groups)
        return Alias(bmc, self._address.format(*groups) or None) if bmc else None

    def _format_string(self, template: str) -> str:
        r"""Turns a template into a format string. Match.expand is slower, and turns \0 into NUL."""
        problem = f"The host rule for '{self._pattern.pattern}' cannot fill in '{template}'"
        if not template.isprintable():
            raise SettingsError(f"{problem}: it holds a control character. In TOML, use single quotes.")
        groups = {str(number): number for number in range(self._pattern.groups + 1)}
        groups.update(self._pattern.groupindex)

        def field(escape: re.Match[str]) -> str:
            if (group := escape[1] or escape[2]) not in groups:
                raise SettingsError(
                    f"{problem}: {escape[0]} is not a group of the pattern. "
                    r"Write \g<1> for its first pair of parentheses and \g<0> for the whole name."
                )
            return f"{{{groups[group]}}}"

        return _ESCAPE.sub(field, template.replace("{", "{{").replace("}", "}}"))


def _names(alias: Alias) -> tuple[str | None, ...]:
    return alias.bmc, alias.bmc_address, alias.service_tag


def _filled(alias: Alias | None, other: Alias | None) -> Alias | None:
    """Fills in what an alias lacks from another."""
    if alias is None or other is None:
        return alias or other
    return replace(other, **{field: value for field, value in asdict(alias).items() if value is not None})


def _agreed(one: Alias, other: Alias) -> Alias:
    """Keeps what two aliases agree on."""
    return Alias(**{field: value for field, value in asdict(one).items() if value == getattr(other, field)})


def _short(name: str) -> str:
    short, dot, _ = name.partition(".")
    return name if dot and is_address(name) else short


def _contested_short_names(machines: dict[str, str]) -> set[str]:
    """The short names that more than one machine answers to."""
    owners: dict[str, str] = {}
    contested = set()
    for node, machine in machines.items():
        for short in (_short(node), _short(machine)):
            if owners.setdefault(short, machine) != machine:
                contested.add(short)
    return contested
