"""One reader serves the threads that fetch jobs by id."""

import json

from monster.sources.slurm.client import Response
from monster.sources.slurm.jobs import JobPayload
from monster.sources.slurm.reader import RecordReader
from tests.replay import job


def test_a_reply_is_unharmed_by_one_that_is_read_meanwhile():
    reader = RecordReader("job", "job_id", JobPayload, JobPayload.record)

    def read(job_id, chunks):
        reply = reader.read(Response("job", 200, iter(chunks)))
        assert (list(reply.entries), reply.rejections) == ([job_id], [])

    def interrupted():
        # Its start is no whole record, so the layout is learnt from the other reply.
        body = json.dumps({"jobs": [job(1, comment="x" * 2**18)]}).encode()
        yield body[: 2**17]
        read(2, [json.dumps({"jobs": [job(2)]}).encode()])
        yield body[2**17 :]

    read(1, interrupted())
