"""Two files of one job, of which one has only the CPUs that were asked for."""

import pytest

ROW = "1|COMPLETED|2025-10-01T10:00:00|2025-10-01T10:00:00|2025-10-01T11:00:00|n1"
FILES = {"ReqCPUS": 1, "AllocCPUS": 128}


@pytest.mark.parametrize("order", [["ReqCPUS", "AllocCPUS"], ["AllocCPUS", "ReqCPUS"]])
def test_a_request_never_stands_in_for_an_allocation_that_is_known(db, command, tmp_path, order):
    stored = []
    for column in order:
        file = tmp_path / column
        file.write_text(f"JobID|State|Submit|Start|End|NodeList|{column}\n{ROW}|{FILES[column]}\n")
        done = command("import", file, "--cluster", "x", "--timezone", "UTC", "--database-url", db.url)
        assert done.status == 0, done.err
        stored.append(
            db.rows("SELECT cpus, estimated FROM jobs UNION SELECT cpus, estimated FROM allocations")
        )
    assert stored == [[(1, True) if order[0] == "ReqCPUS" else (128, False)], [(128, False)]]
