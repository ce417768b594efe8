-- Runs once, in single-user mode, where a line break ends a statement.
CREATE DATABASE monster;
