# TimescaleDB, the collector and Grafana. Settings come from .env: see .env.example and docs/docker.md.
name: monster

services:
  db: &db
    image: timescale/timescaledb:2.30.2-pg17
    # After a checkpoint, the first change to each page logs all of it.
    command: [postgres, -c, timescaledb.telemetry_level=off, -c, checkpoint_timeout=30min, -c, wal_compression=on]
    environment:
      POSTGRES_PASSWORD: ${DB_ADMIN_PASSWORD:?set it in .env}
      DB_PASSWORD: ${DB_PASSWORD:?set it in .env}
      DB_READER_PASSWORD: ${DB_READER_PASSWORD:?set it in .env}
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
      # Not required here, since Compose would then want it for the demo too.
      MONSTER_SLURM__URL: ${MONSTER_SLURM__URL:-}
      SLURM_JWT: ${SLURM_JWT:-}
      MONSTER_SLURM__TOKEN_FILE: ${MONSTER_SLURM__TOKEN_FILE:-}
      MONSTER_SLURM__JWT_KEY: ${MONSTER_SLURM__JWT_KEY:-}
      MONSTER_SLURM__USER: ${MONSTER_SLURM__USER:-}
      MONSTER_SLURM__BEARER: ${MONSTER_SLURM__BEARER:-}
      MONSTER_SLURM__CA_FILE: ${MONSTER_SLURM__CA_FILE:-}
      MONSTER_CLUSTER: ${MONSTER_CLUSTER:-}
      MONSTER_HOSTS: ${MONSTER_HOSTS:-}
      MONSTER_BMC__USER: ${MONSTER_BMC__USER:-}
      MONSTER_BMC__PASSWORD_FILE: ${MONSTER_BMC__PASSWORD_FILE:-}
      MONSTER_BMC__CA_FILE: ${MONSTER_BMC__CA_FILE:-}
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
    stop_grace_period: 1m # It logs out of every BMC.
    restart: unless-stopped

  # Makes the schema if it is first, lets monster_reader see the views, and exits.
  reader: &reader
    build: .
    command: [db, reader]
    environment:
      MONSTER_DATABASE__URL: postgresql://monster@db/monster
      PGPASSWORD: ${DB_PASSWORD:?set it in .env}
    depends_on:
      db:
        condition: service_healthy
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  grafana: &grafana
    # From 13.2 on, the PostgreSQL data source is a plugin that updates itself over the internet.
    image: grafana/grafana:13.1.3
    environment: &grafana-settings
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/monster/overview.json
      MONSTER_DB_ADDRESS: db:5432
      MONSTER_DB_SSLMODE: disable
      MONSTER_READER_PASSWORD: ${DB_READER_PASSWORD:?set it in .env}
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    volumes:
      - grafana:/var/lib/grafana
      - &datasources ./config/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - &dashboards ./config/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
    depends_on:
      reader:
        condition: service_completed_successfully
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 30s
      timeout: 5s
      start_period: 2m
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

  # `docker compose up demo-grafana`. The demo has a server of its own, so it never mixes with real history.
  demo-db:
    <<: *db
    profiles: [demo]
    ports: []
    volumes:
      - demo-database:/var/lib/postgresql/data
    restart: "no"

  demo:
    <<: *reader
    profiles: [demo]
    entrypoint: [sh, -ec]
    command:
      - |
        monster demo
        monster db reader
        if monster db status --format csv | grep -q '^demo,'; then monster db drop-cluster demo --yes; fi
        monster db copy --data-dir "$$MONSTER_DATA_DIR/demo"
    environment:
      MONSTER_DATA_DIR: /var/lib/monster
      MONSTER_DATABASE__URL: postgresql://monster@demo-db/monster
      PGPASSWORD: ${DB_PASSWORD:?set it in .env}
    volumes:
      - demo-files:/var/lib/monster
    depends_on:
      demo-db:
        condition: service_healthy

  demo-grafana:
    <<: *grafana
    profiles: [demo]
    environment:
      <<: *grafana-settings
      MONSTER_DB_ADDRESS: demo-db:5432
    ports:
      - 127.0.0.1:${DEMO_GRAFANA_PORT:-3001}:3000
    volumes: [*datasources, *dashboards]
    depends_on:
      demo:
        condition: service_completed_successfully
    restart: "no"

configs:
  # Runs on the first start only. The collector owns its database and is no superuser.
  create_database:
    content: |
      \getenv password DB_PASSWORD
      CREATE ROLE monster LOGIN PASSWORD :'password';
      CREATE DATABASE monster OWNER monster;
      \getenv password DB_READER_PASSWORD
      CREATE ROLE monster_reader LOGIN PASSWORD :'password';
      ALTER ROLE monster_reader SET search_path = monster, public;
      ALTER ROLE monster_reader SET default_transaction_read_only = on;
      ALTER ROLE monster_reader SET jit = off;
      \connect monster
      CREATE EXTENSION IF NOT EXISTS timescaledb;

volumes:
  database:
  spool:
  grafana:
  demo-database:
  demo-files:
