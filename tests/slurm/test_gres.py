"""The parsers of Slurm's little languages, on strings that are built from known answers."""

import contextlib
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from monster.sources.slurm import hostlists
from monster.sources.slurm.gres import count_tasks, gpus_in, parse_tres
from monster.sources.slurm.states import job_state, node_state

MODELS = st.from_regex(r"[A-Za-z0-9][A-Za-z0-9._-]{0,12}", fullmatch=True)
GPUS = st.dictionaries(MODELS, st.integers(1, 64), max_size=3)
DETAILS = st.sampled_from(["", "(S:0-1)", "(S:2,4,7)", "(IDX:N/A)", "(IDX:)"])
NOT_GPUS = st.lists(
    st.sampled_from(["mps:v100:200", "tmp:300G", "nsight:no_consume:1", "gpumem:no_consume:24G"])
)


def by_model(gpus):
    return dict(zip(gpus.models, gpus.counts, strict=True))


@given(GPUS, DETAILS, NOT_GPUS, st.randoms())
def test_gres_gives_its_gpus_and_nothing_else(gpus, detail, others, random):
    parts = [f"gpu:{model}:{count}{detail}" for model, count in gpus.items()] + others
    random.shuffle(parts)
    assert by_model(gpus_in(",".join(parts))) == gpus


@given(st.sets(st.integers(0, 63), min_size=1))
def test_gpu_indexes(indexes):
    listed = ",".join(map(str, sorted(indexes)))
    assert gpus_in(f"gpu:{len(indexes)}(IDX:{listed}),gpu:v100:0(IDX:)").indexes == tuple(sorted(indexes))


@given(GPUS, st.none() | st.integers(0, 8), st.integers(0, 4000), st.sampled_from("MGTP"), st.randoms())
def test_tres_counts_each_gpu_once(gpus, untyped, quarters, unit, random):
    parts = [f"gres/gpu:{model}={count}" for model, count in gpus.items()]
    parts += ["cpu=12", "gres/gpumem=80G", f"mem={quarters / 4:.2f}{unit}"]
    if untyped is not None:
        parts.append(f"gres/gpu={sum(gpus.values()) + untyped}")
    random.shuffle(parts)
    tres = parse_tres(",".join(parts))
    assert by_model(tres.gpus) == +Counter({**gpus, "": untyped or 0})
    assert (tres.cpus, tres.memory_mib) == (12, round(quarters / 4 * 1024 ** "MGTP".index(unit)))


@given(
    st.lists(st.tuples(st.integers(1, 50), st.integers(1, 50), st.integers(1, 5)), min_size=1),
    st.integers(1, 80),
)
def test_array_ranges_whole_and_cut(runs, cut):
    parts, last = [], 0
    for skip, count, step in runs:
        first, last = last + skip, last + skip + (count - 1) * step
        parts.append(str(first) if count == 1 else f"{first}-{last}" + (f":{step}" if step > 1 else ""))
    text, total = ",".join(parts), sum(count for _, count, _ in runs)
    assert count_tasks(text) == count_tasks(f"{text}%4") == (total, False)
    if cut < len(text):
        at_least, was_cut = count_tasks(text[:cut] + "...")
        assert was_cut
        assert 1 <= at_least <= total


@given(st.sets(st.sampled_from(["DRAIN", "COMPLETING", "CLOUD", "NEVER_SEEN"])), st.randoms())
def test_a_state_is_its_base_wherever_that_stands(flags, random):
    for parse, base in ((node_state, "MIXED"), (job_state, "CANCELLED")):
        words = [base.lower(), *flags]
        random.shuffle(words)
        assert parse(tuple(words)) == parse(("+".join(words),)) == (base, tuple(sorted(flags)))


@given(st.text("gpu:shard/=(IDX)CNT,-019.%[]GK"))
def test_nonsense_is_read_or_refused_but_never_crashes(text):
    for parse in (gpus_in, parse_tres, count_tasks, hostlists.expand):
        with contextlib.suppress(ValueError):
            assert parse(text) is not None


def test_host_lists_keep_their_order():
    assert hostlists.expand("b[10,09],a1,b10") == ["b10", "b09", "a1", "b10"]
    assert hostlists.expand("None assigned") == hostlists.expand("(null)") == []
