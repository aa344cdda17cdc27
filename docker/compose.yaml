# A cluster on one machine. docs/cluster.md says how to start it; the two secrets come from docker/.env.
x-node: &node
  image: lspray:local
  pull_policy: never
  init: true
  restart: unless-stopped

x-timing: &timing
  interval: 10s
  timeout: 15s
  retries: 6
  start_period: 120s

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    command: [postgres, -c, "listen_addresses=*", -c, max_connections=200]
    environment:
      POSTGRES_USER: lspray
      POSTGRES_DB: lspray
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:?set it in docker/.env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      <<: *timing
      # Over TCP, since the server that the image runs to set itself up has a socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=lspray]

  mlflow:
    <<: *node
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=1
      - --backend-store-uri=postgresql://lspray@postgres/lspray
      - --artifacts-destination=/srv/artifacts
      - --allowed-hosts=mlflow:5000,127.0.0.1:*,localhost:*
    environment:
      PGPASSWORD: *password
    ports: [127.0.0.1:5000:5000]
    volumes: [artifacts:/srv/artifacts]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *timing
      # MLflow's /health answers even when its API refuses.
      test: [CMD, healthy, "http://mlflow:5000/api/2.0/mlflow/experiments/search?max_results=1"]

  head:
    <<: *node
    build: {context: .., dockerfile: docker/Dockerfile}
    # With no CPUs of its own to offer, the head is left to the sweeps' drivers.
    command:
      - ray
      - start
      - --head
      - --block
      - --port=6379
      - --dashboard-host=0.0.0.0
      - --num-cpus=0
      - --object-store-memory=${OBJECT_STORE_BYTES:-2000000000}
      - --disable-usage-stats
    shm_size: &shm ${SHM_SIZE:-3gb}
    environment:
      RAY_AUTH_TOKEN: &token ${RAY_AUTH_TOKEN:?set it in docker/.env}
      PGPASSWORD: *password
      LSPRAY_LEDGER: postgresql://lspray@postgres/lspray
      LSPRAY_TRACKING_URI: http://mlflow:5000
      LSPRAY_MLFLOW_URL: http://127.0.0.1:5000
      LSPRAY_STORE: /srv/store
    ports: [127.0.0.1:8265:8265]
    volumes: [store:/srv/store]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *timing
      test: [CMD, healthy, "http://head:8265/api/jobs/", "http://127.0.0.1:52365/api/local_raylet_healthz"]

  worker:
    <<: *node
    command:
      - ray
      - start
      - --block
      - --address=head:6379
      - --num-cpus=${WORKER_CPUS:-2}
      - --object-store-memory=${OBJECT_STORE_BYTES:-2000000000}
      - --disable-usage-stats
    shm_size: *shm
    environment:
      RAY_AUTH_TOKEN: *token
    deploy: {replicas: 2}
    depends_on:
      head: {condition: service_healthy}
    healthcheck:
      <<: *timing
      test: [CMD, healthy, "http://127.0.0.1:52365/api/local_raylet_healthz"]

volumes:
  postgres:
  artifacts:
  store:
