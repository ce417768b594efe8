"""Builds databases with MonSter's and Omnia's tables."""

import psycopg

# Each layout's types of state.value and jobs.job_state.
LAYOUTS = {
    "2023": ("integer", "text"),
    "2024": ("text", "text"),
    "2025": ("text[]", "text[]"),
    "redraider": ("integer", "text"),
    "omnia": ("integer", "text"),
}
NODE_COLUMNS = """servicetag uuid serialnumber hostname model manufacturer processormodel processorcount
    logicalprocessorcount totalsystemmemorygib bmc_ip_addr bmcmodel bmcfirmwareversion status""".split()  # noqa: SIM905
JOBS = """CREATE TABLE slurm.jobs (
    job_id int PRIMARY KEY, array_job_id int, array_task_id int, name text, job_state {state}, user_id int,
    user_name text, group_id int, cluster text, partition text, command text, current_working_directory text,
    batch_flag boolean, batch_host {host}, nodes {host}[], node_count int, cpus int, tasks int,
    tasks_per_node int, cpus_per_task int, memory_per_node int, memory_per_cpu int, priority int,
    time_limit int, deadline int, submit_time int, preempt_time int, suspend_time int, eligible_time int,
    start_time int, end_time int, resize_time int, restart_cnt int, exit_code int, derived_exit_code int)"""


class Old:
    """An old database in the making. `db` is an empty one from `tests.harness.new_database`.

    Its series are hypertables if the server has TimescaleDB, and otherwise have an index on their time.
    """

    def __init__(self, db, layout="2025", *, indexed=True):
        self.db, self.url, self.layout, self.indexed = db, db.url, layout, indexed
        self.timescale = db.value("SELECT count(*) FROM pg_available_extensions WHERE name = 'timescaledb'")
        if self.timescale:
            db.rows("CREATE EXTENSION IF NOT EXISTS timescaledb SCHEMA public")
        self.node_columns = ["servicetag", "os_ip_addr"] if layout == "omnia" else NODE_COLUMNS
        columns = ", ".join(f"{name} text" for name in self.node_columns)
        db.rows(f"CREATE TABLE public.nodes (nodeid serial PRIMARY KEY, {columns})")

    def add_nodes(self, *nodes):
        """Takes a dict for each node. Its other columns hold the text None, as in MonSter."""
        rows = [[str(node.get(name)) for name in self.node_columns] for node in nodes]
        self.copy(f"public.nodes ({', '.join(self.node_columns)})", rows)
        return self

    def create_series(self, name, columns, time="timestamp"):
        """Makes a table such as "idrac.fans", from the definitions of all its columns."""
        self.db.rows(f"CREATE SCHEMA IF NOT EXISTS {name.split('.')[0]}; CREATE TABLE {name} ({columns})")
        if self.timescale and self.indexed:
            self.db.rows(f"SELECT create_hypertable('{name}', '{time}')")
        elif self.indexed:
            self.db.rows(f"CREATE INDEX ON {name} ({time} DESC)")

    def create_slurm(self):
        node_state, job_state = LAYOUTS[self.layout]
        for table, columns in {
            "cpu_load": "value int",
            "memoryusage": "value real",
            "memory_used": "value int",
            "state": f"value {node_state}",
            "node_jobs": "jobs int[], cpus int[]",
        }.items():
            self.create_series(
                f"slurm.{table}", f"timestamp timestamptz NOT NULL, nodeid int NOT NULL, {columns}"
            )
        self.db.rows(JOBS.format(state=job_state, host="int" if self.layout == "redraider" else "text"))
        return self

    def copy(self, table, rows):
        """Adds rows to a table, whose name may be followed by a list of columns."""
        with (
            psycopg.connect(self.url) as connection,
            connection.cursor().copy(f"COPY {table} FROM STDIN") as copy,
        ):
            for row in rows:
                copy.write_row(row)
