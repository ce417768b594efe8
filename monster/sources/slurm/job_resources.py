"""Reads a job's `job_resources`, whose three layouts all become one Grant per node."""

from typing import Annotated, Any, NotRequired

from pydantic import AliasChoices, AliasPath, BeforeValidator, Field
from typing_extensions import TypedDict

from monster.records import Gpus, Grant
from monster.sources.slurm import hostlists
from monster.sources.slurm.values import Count, Payload, Text


# There is one of these per core and node, so they are plain dictionaries: models cost five times as much.
class Core(TypedDict):
    index: int
    status: list[str]


class Socket(TypedDict):
    index: int
    cores: list[Core]


class KeyedSocket(TypedDict):
    cores: NotRequired[dict[int, str]]


class NodeShare(Payload):
    name: Text = Field(None, validation_alias=AliasChoices("name", "nodename"))
    cpus: Count = Field(None, validation_alias=AliasChoices(AliasPath("cpus", "count"), "cpus"))
    memory: Count = Field(
        None, validation_alias=AliasChoices(AliasPath("memory", "allocated"), "memory_allocated", "memory")
    )
    sockets: list[Socket] | dict[int, KeyedSocket | str] = Field([], union_mode="left_to_right")

    def cores(self) -> dict[int, tuple[int, ...]] | None:
        """Gives the cores that the job holds on each socket, if the reply says."""
        if isinstance(self.sockets, list):
            return {
                socket["index"]: tuple(c["index"] for c in socket["cores"] if "ALLOCATED" in c["status"])
                for socket in self.sockets
            } or None
        # v0.0.36 and v0.0.37 list sockets and cores apart, which says nothing.
        return {
            index: tuple(core for core, use in socket.get("cores", {}).items() if use.startswith("allocated"))
            for index, socket in self.sockets.items()
            if isinstance(socket, dict)
        } or None


def _in_order(shares: Any) -> Any:
    return [shares[key] for key in sorted(shares, key=int)] if isinstance(shares, dict) else shares or []


def _host_list(nodes: Any) -> Any:
    return nodes.get("list") if isinstance(nodes, dict) else nodes


class JobResources(Payload):
    node_list: Annotated[Text, BeforeValidator(_host_list)] = Field(None, validation_alias="nodes")
    shares: Annotated[list[NodeShare], BeforeValidator(_in_order)] = Field(
        [], validation_alias=AliasChoices(AliasPath("nodes", "allocation"), "allocated_nodes")
    )
    # From v0.0.45, the only sign of an exclusive job.
    whole: bool = Field(False, validation_alias=AliasPath("nodes", "whole"))

    def grants(self, node_list: str | None, node_count: int | None, gpus: list[Gpus]) -> tuple[Grant, ...]:
        """Gives a Grant per node. The job's own `node_list` and `node_count` are the fallback."""
        names = [share.name for share in self.shares if share.name]
        if not self.shares or len(names) < len(self.shares):
            names = hostlists.expand(self.node_list or node_list or "")
            expected = len(self.shares) or node_count
            if (expected and len(names) > expected) or len(names) < len(self.shares):
                raise ValueError(f"its node list names {len(names)} nodes, but it has {expected}")
        if len(set(names)) < len(names) or any(len(name) > 255 for name in names):
            raise ValueError("its node list repeats a node, or holds a name of over 255 characters")
        # Without one entry per node, nothing says which node an entry is for.
        details: list[Gpus] | list[None] = gpus if len(gpus) == len(names) else [None] * len(names)
        if not self.shares:
            return tuple(Grant(name, gpus=detail) for name, detail in zip(names, details, strict=True))
        return tuple(
            Grant(name, share.cpus, share.cores(), share.memory, detail)
            for name, share, detail in zip(names, self.shares, details, strict=True)
        )
