# Outdeck with a Postgres and a Redis of its own. Put POSTGRES_PASSWORD and OUTDECK_SECRET in .env first.
x-outdeck: &outdeck
  build: .
  environment:
    DATABASE_URL: postgresql://postgres@postgres/postgres
    # Kept out of the URL, where characters such as / and # would need escaping.
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    REDIS_URL: redis://redis
    OUTDECK_SECRET: ${OUTDECK_SECRET:?Set OUTDECK_SECRET in .env, for example to the output of openssl rand -hex 32}

x-migrated: &migrated
  restart: unless-stopped
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql]
    healthcheck: { test: pg_isready -h 127.0.0.1 -U postgres, interval: 2s, retries: 30 }

  redis:
    image: redis:8
    restart: unless-stopped
    command: redis-server --appendonly yes --maxmemory-policy noeviction
    volumes: [redis:/data]
    healthcheck: { test: redis-cli ping, interval: 2s, retries: 30 }

  migrate:
    <<: *outdeck
    command: migrate
    depends_on:
      postgres: { condition: service_healthy }

  worker:
    <<: [*outdeck, *migrated]
    command: worker

  web:
    <<: [*outdeck, *migrated]
    command: web
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:3000/healthz').then((r) => process.exit(r.ok ? 0 : 1))"]
      interval: 15s

volumes:
  postgres:
  redis:
