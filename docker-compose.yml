# Needs a .env file with three secrets: see docs/reference/deployment.md.
name: tareas

x-settings: &settings
  TAREAS_DATABASE_URL: postgresql://tareas:${POSTGRES_PASSWORD:?see docs/reference/deployment.md}@postgres:5432/tareas
  TAREAS_REDIS_URL: redis://:${REDIS_PASSWORD:?see docs/reference/deployment.md}@redis:6379/0
  # CONFIG_FILE must stop the start, since the default file would remove the tasks of the one that it names.
  TAREAS_CONFIG: /etc/tareas/${CONFIG_FILE:+replace-CONFIG_FILE-with-CONFIG_DIR/}config.toml
  TAREAS_MODEL: ${TAREAS_MODEL:-}
  TAREAS_TIMEZONE: ${TAREAS_TIMEZONE:-}
  TAREAS_PUBLIC_URL: ${TAREAS_PUBLIC_URL:-}
  TAREAS_WEB_PORT: ${TAREAS_WEB_PORT:-8765}
  TAREAS_FLOWER_PORT: ${TAREAS_FLOWER_PORT:-5555}
  TAREAS_LOG_FORMAT: ${TAREAS_LOG_FORMAT:-}

# The folder, since editors save by replacing the file, and a mount of the file would keep the old one.
x-config: &config ${CONFIG_DIR:-./deploy}:/etc/tareas:ro

x-checks: &checks
  interval: 30s
  timeout: 20s
  start_period: 60s

x-tareas: &tareas
  build: .
  restart: unless-stopped
  environment: *settings
  volumes: [*config]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  postgres:
    image: postgres:17-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: tareas
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/reference/deployment.md}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which the server that sets up a new volume does not answer.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tareas]
      interval: 5s
      retries: 12

  redis:
    image: redis:7-bookworm
    restart: unless-stopped
    # Nothing is saved: the database knows every queued run.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?see docs/reference/deployment.md}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see docs/reference/deployment.md}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      retries: 12

  beat:
    <<: *tareas
    command: [tareas, beat]
    # The variables that chat channels name in `token_env`.
    env_file:
      - {path: beat.env, required: false}
    healthcheck:
      <<: *checks
      test: [CMD, tareas, status]

  worker:
    <<: *tareas
    command: [tareas, worker]
    # Provider keys, and the variables that tasks name in `env`.
    env_file:
      - {path: worker.env, required: false}
    # Workers share the tasks' working folders, so a run finds its files on any of them.
    volumes: [*config, "work:/var/lib/tareas"]
    # Keep this 10 seconds or more above [worker] grace_secs.
    stop_grace_period: 40s
    healthcheck:
      <<: *checks
      test: [CMD-SHELL, 'tareas status --json | tr -d " \n" | grep -q "\"workers\":.*$$(uname -n)"']

  web:
    <<: *tareas
    command: [tareas, web]
    environment:
      <<: *settings
      TAREAS_WEB_HOST: 0.0.0.0
      TAREAS_TOKEN: ${TAREAS_TOKEN:?see docs/reference/deployment.md}
      TAREAS_AGENT_TOKEN: ${TAREAS_AGENT_TOKEN:-}
    ports: ["127.0.0.1:${TAREAS_WEB_PORT:-8765}:${TAREAS_WEB_PORT:-8765}"]
    healthcheck:
      <<: *checks
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:${TAREAS_WEB_PORT:-8765}/healthz"]

  flower:
    <<: *tareas
    command: [tareas, flower]
    environment:
      <<: *settings
      TAREAS_FLOWER_HOST: 0.0.0.0
      TAREAS_TOKEN: ${TAREAS_TOKEN:?see docs/reference/deployment.md}
    ports: ["127.0.0.1:${TAREAS_FLOWER_PORT:-5555}:${TAREAS_FLOWER_PORT:-5555}"]
    healthcheck:
      <<: *checks
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:${TAREAS_FLOWER_PORT:-5555}/healthcheck"]

volumes:
  database:
  work:
