"""What the simulated site bought, and how its partitions divide it."""

from dataclasses import dataclass

GIB = 1024


@dataclass(frozen=True, eq=False)
class NodeKind:
    """A type of node."""

    prefix: str
    share: float  # of the cluster's nodes
    cores_per_socket: int
    memory_mib: int
    features: tuple[str, ...]
    sockets: int = 2
    threads: int = 1
    gpus: tuple[str, ...] = ()  # the model of each device
    shards_per_gpu: int = 0
    cloud: bool = False
    os_prefix: str | None = None  # where the OS hostname is not Slurm's name
    popularity: float = 1.0  # jobs per node, relative to other kinds
    model: str = "PowerEdge R650"
    age_days: int = 700  # when the simulation opens
    energy_counter: bool = True

    @property
    def cores(self) -> int:
        return self.sockets * self.cores_per_socket

    @property
    def cpus(self) -> int:
        return self.cores * self.threads

    @property
    def cards(self) -> int:
        """The physical GPUs. A node lists more devices where they are cut into slices."""
        return min(len(self.gpus), 4)


@dataclass(frozen=True, eq=False)
class Partition:
    name: str
    prefixes: tuple[str, ...]
    max_minutes: int | None = None
    memory_per_cpu: int | None = None
    memory_per_node: int | None = None
    default: bool = False


# The first kind takes whatever nodes the others' shares leave.
KINDS = (
    NodeKind("cpu", 0, 16, 128_000, ("intel", "ib"), age_days=1500),
    NodeKind("gpu", 0.10, 16, 500 * GIB, ("amd", "ib"), gpus=("a100",) * 4, model="PowerEdge XE8545"),
    NodeKind("smt", 0.17, 16, 250 * GIB, ("amd", "ib"), threads=2, model="PowerEdge R6525", age_days=900),
    NodeKind(
        "fat",
        0.04,
        12,
        1500 * GIB,
        ("intel",),
        sockets=4,
        os_prefix="bigmem",
        popularity=0.7,
        model="PowerEdge R840",
        age_days=2000,
    ),
    NodeKind(
        "mix",
        0.04,
        12,
        192_000,
        ("intel",),
        gpus=("v100", "v100", "t4", "t4"),
        popularity=0.7,
        model="PowerEdge R740",
        age_days=2200,
        energy_counter=False,
    ),
    NodeKind(
        "mig",
        0.02,
        16,
        250 * GIB,
        ("amd",),
        gpus=("3g.40gb",) * 2 + ("1g.10gb",) * 6,
        model="PowerEdge R7525",
    ),
    NodeKind(
        "viz",
        0.02,
        12,
        192_000,
        ("intel",),
        gpus=("l40s",) * 4,
        shards_per_gpu=4,
        model="PowerEdge R760xa",
        age_days=300,
    ),
    NodeKind("cloud", 0.06, 8, 64_000, ("cloud",), cloud=True, popularity=0.15),
)

PARTITIONS = (
    Partition("batch", ("cpu", "smt"), memory_per_cpu=3000, default=True),
    Partition("short", ("cpu", "smt", "mix"), max_minutes=240, memory_per_cpu=2000),
    Partition("gpu", ("gpu", "mix", "mig", "viz"), memory_per_cpu=6 * GIB),
    Partition("bigmem", ("fat",), memory_per_node=400 * GIB),
    Partition("cloud", ("cloud",)),
)


def partitions_of(kind: NodeKind) -> list[Partition]:
    return [partition for partition in PARTITIONS if kind.prefix in partition.prefixes]


def node_counts(total: int) -> dict[NodeKind, int]:
    """Divides `total` nodes among the kinds, with one of each as far as they go."""
    first, *others = KINDS[:total]
    counts = {kind: max(1, round(kind.share * total)) for kind in others}
    return {first: total - sum(counts.values()), **counts}
