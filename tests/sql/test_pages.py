"""docs/queries.md and docs/schema.md."""

import re

import psycopg

from generate.schema import schema_objects, schema_page
from tests.harness import moment
from tests.sql.questions import DOCS, questions
from tests.sql.truth import PERIOD

# No GPU use without accounting, and the simulator gives none.
EMPTY = {17}
# This history has no BMCs. test_power_questions.py checks the answers to these.
OF_POWER = range(25, 36)


def test_every_question_has_a_short_query_that_the_reader_can_run(reader, truth):
    asked = "SELECT job_id FROM pending_reasons JOIN jobs j USING (cluster, job_id, submit_time)"
    job = reader.value(
        f"{asked} WHERE j.end_time > j.start_time + '30 min' AND j.cpus < 8 ORDER BY 1 LIMIT 1"
    )
    held = max((each for each in truth.holdings if each.node == "gpu01"), key=lambda each: each.start_time)
    values = {
        "since": PERIOD[0],
        "until": PERIOD[1],
        "moment": moment(held.start_time),
        "node": "gpu01",
        "name": "idrac-gpu01",
        "job": job,
    }
    page = questions(**values)
    assert list(page) == list(range(1, 36))
    for number, queries in page.items():
        assert queries
        for query in queries:
            assert query.count("\n") <= 10
            rows = reader.rows(query)
            assert number in OF_POWER or bool(rows) == (number not in EMPTY), query


def test_everything_has_a_comment_and_the_page_is_current(collected):
    with psycopg.connect(collected.db.url) as connection:
        everything = schema_objects(connection)
        (functions,) = connection.execute(
            "SELECT count(*) FROM pg_proc WHERE pronamespace = 'monster'::regnamespace"
        ).fetchone()
        assert sum(each.kind == "function" for each in everything) == functions
        assert [each.name for each in everything if not each.summary] == []
        assert [
            f"{each.name}.{column}"
            for each in everything
            for column, meaning in zip(each.columns, each.meanings, strict=True)
            if not meaning
        ] == []
        assert (DOCS / "schema.md").read_text() == schema_page(connection), "run: python -m generate"


def test_a_sentence_that_wraps_before_a_word_with_a_colon_stays_whole(collected):
    comment = "obj_description('monster.availability'::regproc, 'pg_proc')"
    assert "the hours and counts: do not average the ratios." in collected.db.value(f"SELECT {comment}")


def test_what_runs_as_the_owner_has_a_fixed_path_and_gives_no_commands(collected):
    for path, source in collected.db.rows("SELECT proconfig[1], prosrc FROM pg_proc WHERE prosecdef"):
        assert re.fullmatch(r"search_path=(monster_data|pg_catalog), pg_temp", path)
        assert not re.search("command|working_directory|excerpt", source)
