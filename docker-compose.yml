# Pinion for a team, on one machine. docs/guides/team.md has the first start.
# Temporal, its UI and Prometheus ask for no password, so every port is published on loopback alone.
name: pinion

x-health: &health {interval: 10s, timeout: 5s, retries: 6, start_period: 1m}

x-worker: &worker
  build: {context: ., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  init: true
  # Longer than --drain, so that a write is interrupted in good order and never killed.
  stop_grace_period: 7m
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: &worker-environment
    TEMPORAL_ADDRESS: temporal:7233
    # A worker sends no token over plain http to another container.
    VAULT_ADDR: unix:///run/vault/vault.sock
    PINION_LEDGER: postgres://ledger:${LEDGER_PASSWORD:?set it in .env}@postgres:5432/pinion?sslmode=disable
    PINION_GIT_TOKEN: ${PINION_GIT_TOKEN:-}
  depends_on:
    postgres: {condition: service_healthy}
    temporal-namespace: {condition: service_completed_successfully}
    # A worker does not need it unsealed before it reads a secret.
    vault: {condition: service_started}
  healthcheck:
    <<: *health
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8081/readyz"]

x-temporal-job: &temporal-job
  image: temporalio/admin-tools:1.31.2
  restart: on-failure:10
  entrypoint: [/bin/sh]
  volumes: ["./deploy/temporal:/pinion:ro"]

services:
  # Each pool has its own login and its own disk: Plan runs code that nobody has reviewed yet.
  plan:
    <<: *worker
    command: [--role, plan, --repo, "${PINION_REPO:?set it in .env}", --listen, ":8081", --json,
              --ui-url, "${PINION_UI_URL:-http://localhost:8233}"]
    env_file: [{path: deploy/plan.env, required: false}]
    # Read-only, so that a branch's code cannot put a socket of its own in the place of Vault's.
    volumes: ["plan:/var/lib/pinion", "vault-socket:/run/vault:ro"]

  apply:
    <<: *worker
    command: [--role, apply, --repo, "${PINION_REPO:?set it in .env}", --listen, ":8081", --json,
              --ui-url, "${PINION_UI_URL:-http://localhost:8233}"]
    environment:
      <<: *worker-environment
      PINION_FORGE: ${PINION_FORGE:-}
      PINION_FORGE_URL: ${PINION_FORGE_URL:-}
      PINION_FORGE_TOKEN: ${PINION_FORGE_TOKEN:-}
      PINION_HOOK_SECRET: ${PINION_HOOK_SECRET:-}
      PINION_PUBLIC_URL: ${PINION_PUBLIC_URL:-}
    # For the forge's events and the pages of runs. Each of up to four workers takes one of these.
    ports: ["127.0.0.1:8081-8084:8081"]
    env_file: [{path: deploy/apply.env, required: false}]
    volumes: ["apply:/var/lib/pinion", "vault-socket:/run/vault:ro"]

  postgres:
    image: postgres:16.15-alpine
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      TEMPORAL_PASSWORD: ${TEMPORAL_PASSWORD:?set it in .env}
      LEDGER_PASSWORD: ${LEDGER_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./deploy/postgres/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *health
      # By TCP, since the server that makes the databases listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]

  temporal-schema:
    <<: *temporal-job
    command: [/pinion/schema.sh]
    environment:
      SQL_PASSWORD: ${TEMPORAL_PASSWORD:?set it in .env}
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.31.2
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${TEMPORAL_PASSWORD:?set it in .env}
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /pinion/dynamic.yaml
    ports: ["127.0.0.1:7233:7233"]
    volumes: ["./deploy/temporal:/pinion:ro"]
    depends_on:
      temporal-schema: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, nc, -z, 127.0.0.1, "7233"]

  temporal-namespace:
    <<: *temporal-job
    command: [/pinion/namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    depends_on:
      temporal: {condition: service_healthy}

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ["127.0.0.1:8233:8080"]
    depends_on:
      temporal: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/"]

  vault:
    image: hashicorp/vault:2.0.1
    restart: unless-stopped
    command: [server]
    # This image's program carries the capability, and so cannot be run without it, even with disable_mlock.
    cap_add: [IPC_LOCK]
    environment:
      VAULT_ADDR: http://127.0.0.1:8200
    ports: ["127.0.0.1:8200:8200"]
    volumes:
      - vault:/vault/file
      - vault-socket:/run/vault
      - ./deploy/vault/server.hcl:/vault/config/server.hcl:ro
      - ./deploy/vault:/pinion:ro
    healthcheck:
      <<: *health
      # It is unhealthy for as long as it is sealed.
      test: [CMD, vault, status]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - prometheus:/prometheus
      - ./deploy/prometheus:/etc/prometheus:ro
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:12.3.3
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/pinion.json:/etc/grafana/dashboards/pinion.json:ro
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  plan:
  apply:
  postgres:
  vault:
  # Vault does not run as root, and so could not write to an ordinary new volume.
  vault-socket:
    driver_opts: {type: tmpfs, device: tmpfs, o: "size=1m,mode=1777"}
  prometheus:
  grafana:
