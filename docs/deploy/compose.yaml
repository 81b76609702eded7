# All but the proxy, on one machine. nginx.conf, on the host, fits before it unchanged.
name: veridial

x-veridial: &veridial
  image: veridial:local
  pull_policy: never # `web` builds it for all services
  restart: unless-stopped
  init: true
  environment:
    VERIDIAL_URL: ${VERIDIAL_URL:?such as https://veridial.example.org}
    VERIDIAL_DATABASE_URL: postgres://veridial:${DATABASE_PASSWORD:?letters and digits}@database/veridial
    VERIDIAL_BROKER_URL: redis://broker/0
    VERIDIAL_HOME: /var/lib/veridial
    VERIDIAL_MODEL_STORE: /srv/veridial/models
    VERIDIAL_CONVERSIONS: /srv/veridial/conversions
    HF_HOME: /srv/veridial/huggingface
  volumes: ["home:/var/lib/veridial", "models:/srv/veridial"]
  depends_on:
    database: { condition: service_healthy }
    broker: { condition: service_started }

services:
  web:
    <<: *veridial
    build: { context: ../.., dockerfile: docs/deploy/Dockerfile }
    command: serve --no-worker --host 0.0.0.0
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *veridial
    command: worker

  gpu-worker:
    <<: *veridial
    command: worker --queue gpu
    profiles: [gpu]
    shm_size: 8gb # NCCL exchanges tensors through /dev/shm, which is 64 MB by default
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

  database:
    image: postgres:18
    restart: unless-stopped
    environment: { POSTGRES_USER: veridial, POSTGRES_PASSWORD: "${DATABASE_PASSWORD}" }
    volumes: ["database:/var/lib/postgresql"] # since 18, the data directory is 18/docker below this path
    healthcheck: { test: pg_isready -h 127.0.0.1 -U veridial, interval: 3s, retries: 20 }

  broker:
    image: redis:8
    restart: unless-stopped

volumes: { home: {}, models: {}, database: {} }
