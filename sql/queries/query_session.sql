-- The session in which `monster sql` runs a user's queries.

-- name: begin
-- All of a file's queries see the same data. Once one query has run, the transaction cannot be made to write.
BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY

-- name: set_zone
SELECT set_config('TimeZone', coalesce(%s, current_setting('TimeZone')), false)
