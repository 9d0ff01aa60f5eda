# Chandlery on shared servers. docs/operations.md shows how to start and scale it.
name: chandlery

x-service: &service
  restart: unless-stopped
  logging:
    driver: local # rotates

x-chandlery: &chandlery
  <<: *service
  build: .
  init: true
  environment: &environment
    CHANDLERY_DATABASE_URL: postgresql://chandlery@database/chandlery
    CHANDLERY_BROKER_URL: redis://:${BROKER_PASSWORD:?set it in .env, in letters and digits}@broker/0
    CHANDLERY_INBOX: /inbox
    # For the connection strings that `users add` prints.
    CHANDLERY_SQL_HOST: 127.0.0.1
    CHANDLERY_SQL_PORT: ${SQL_PORT:-5432}
    PGPASSWORD: ${DATABASE_PASSWORD:?set it in .env}
  volumes:
    - ${INBOX:-inbox}:/inbox
  depends_on:
    broker:
      condition: service_healthy
    migrate:
      condition: service_completed_successfully

services:
  database:
    <<: *service
    image: postgres:18
    command: postgres -c shared_buffers=256MB -c max_wal_size=2GB -c max_connections=300 -c jit=off
    shm_size: 512mb
    environment:
      POSTGRES_USER: chandlery
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?set it in .env}
      POSTGRES_INITDB_ARGS: --auth=scram-sha-256 --locale=C --encoding=UTF8 --data-checksums
    ports:
      - 127.0.0.1:${SQL_PORT:-5432}:5432
    volumes:
      # Since version 18 the image keeps its data in 18/docker under this directory.
      - database:/var/lib/postgresql
    configs:
      - source: close-other-databases
        target: /docker-entrypoint-initdb.d/close.sql
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=chandlery]
      interval: 5s
      retries: 24

  # It saves nothing, since the database holds the pending tasks.
  broker:
    <<: *service
    image: redis:8
    command: [redis-server, --save, "", --requirepass, "${BROKER_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${BROKER_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      retries: 12

  migrate:
    <<: *chandlery
    command: migrate
    restart: "no"
    depends_on:
      database:
        condition: service_healthy

  worker:
    <<: *chandlery
    command: serve worker
    stop_grace_period: 30s
    environment:
      <<: *environment
      CHANDLERY_WORKERS: ${WORKERS:-2}
    healthcheck:
      test: [CMD, chandlery, status, --check]
      interval: 1m
      start_period: 1m

  scheduler:
    <<: *chandlery
    command: serve scheduler
    deploy:
      replicas: 1

  web:
    <<: *chandlery
    command: serve web
    environment:
      <<: *environment
      CHANDLERY_WEB_HOST: 0.0.0.0
    ports:
      - 127.0.0.1:${WEB_PORT:-8642}:8642
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8642/health')"]
      interval: 30s
      start_period: 1m

configs:
  # Collaborators could make temporary tables and large objects in them.
  close-other-databases:
    content: REVOKE ALL ON DATABASE postgres, template1 FROM PUBLIC;

volumes:
  database:
  inbox:
