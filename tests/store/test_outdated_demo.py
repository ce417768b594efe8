import shlex

import psycopg

from monster.store.embedded import embedded_server
from tests.released.contents import kept


def test_the_command_named_for_an_old_demo_upgrades_that_database(command, tmp_path, monkeypatch):
    data_dir = tmp_path / "my data"
    monkeypatch.setenv("MONSTER_DATABASE__URL", "host=/nowhere")
    with embedded_server(data_dir / "demo", create=True) as server:
        with psycopg.connect(server.url) as connection:
            connection.execute(kept("0.1", "database.sql"))
        util = ["util", "--demo", "--data-dir", data_dir, "--cluster", "demo"]
        refused = command(*util)
        assert refused.status == 1
        advised = shlex.split(refused.err.partition("Run: monster ")[2])
        assert advised[:2] == ["db", "migrate"]
        assert command(*advised).status == 0
        assert command(*util).status == 0
