# TimescaleDB and the collector. Settings come from .env: see .env.example and docs/docker.md.
name: monster

services:
  db:
    image: timescale/timescaledb:2.30.2-pg17
    command: [postgres, -c, timescaledb.telemetry_level=off]
    environment:
      POSTGRES_PASSWORD: ${DB_ADMIN_PASSWORD:?set it in .env}
      DB_PASSWORD: ${DB_PASSWORD:?set it in .env}
      TIMESCALEDB_TELEMETRY: "off"
    configs:
      - source: create_database
        target: /docker-entrypoint-initdb.d/100_monster.sql
    ports:
      - 127.0.0.1:${DB_PORT:-5432}:5432
    volumes:
      - database:/var/lib/postgresql/data
    shm_size: 1gb # Parallel queries outgrow Docker's 64 MB.
    healthcheck:
      # Over TCP, because the server that runs the first-start scripts answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=monster, --dbname=monster]
      interval: 5s
      timeout: 5s
      start_period: 2m
    stop_grace_period: 1m
    restart: unless-stopped

  collector:
    build: .
    command: [collect]
    environment:
      MONSTER_SLURM__URL: ${MONSTER_SLURM__URL:?set it in .env}
      SLURM_JWT: ${SLURM_JWT:-}
      MONSTER_SLURM__TOKEN_FILE: ${MONSTER_SLURM__TOKEN_FILE:-}
      MONSTER_SLURM__JWT_KEY: ${MONSTER_SLURM__JWT_KEY:-}
      MONSTER_SLURM__USER: ${MONSTER_SLURM__USER:-}
      MONSTER_SLURM__CA_FILE: ${MONSTER_SLURM__CA_FILE:-}
      MONSTER_CLUSTER: ${MONSTER_CLUSTER:-}
      MONSTER_HOSTS: ${MONSTER_HOSTS:-}
      MONSTER_DATA_DIR: /var/lib/monster
      MONSTER_DATABASE__URL: postgresql://monster@db/monster
      # Outside the URL, where it needs no escaping.
      PGPASSWORD: ${DB_PASSWORD:?set it in .env}
    volumes:
      - spool:/var/lib/monster
      - ${COLLECTOR_FILES:-./config}:/etc/monster:ro
    extra_hosts:
      - host.docker.internal:host-gateway
    depends_on:
      db:
        condition: service_healthy
    healthcheck:
      # With no recent good poll, this divides by zero and so exits with 1.
      test:
        - CMD
        - monster
        - sql
        - SELECT 1 / count(*) FROM monster.polls WHERE ok AND time > now() - interval '10 minutes'
      interval: 1m
      timeout: 30s
      start_period: 2m
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

configs:
  # Runs on the first start only. The collector owns its database and is no superuser.
  create_database:
    content: |
      \getenv password DB_PASSWORD
      CREATE ROLE monster LOGIN PASSWORD :'password';
      CREATE DATABASE monster OWNER monster;
      \connect monster
      CREATE EXTENSION IF NOT EXISTS timescaledb;

volumes:
  database:
  spool:
