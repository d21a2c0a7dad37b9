# A hub with three NATS servers and two copies of every service.
#
#   make image
#   docker compose -f deploy/compose.yaml up -d
#   docker compose -f deploy/compose.yaml cp api-1:/data/admin.kubeconfig .
#
# The ports are open to this machine alone. For other machines, set
# PENNANT_BIND=0.0.0.0 and PENNANT_HOST to the name by which they reach it.
name: pennant

x-setup: &setup
  image: ${PENNANT_IMAGE:-pennant:latest}
  read_only: true
  cap_drop: [ALL]

x-nats: &nats
  image: ${NATS_IMAGE:-nats:2.15.3}
  restart: unless-stopped
  depends_on:
    nats-config: {condition: service_completed_successfully}

x-hub: &hub
  <<: *setup
  restart: unless-stopped
  depends_on: [nats-1, nats-2, nats-3]
  entrypoint:
    - /pennant
    - hub
    - --data=/data
    - --keys=/keys
    - --archive=/archive
    - --keep=${PENNANT_KEEP:-0}
    - --listen=:7443
    - --host=${PENNANT_HOST:-localhost}
    - --nats=tls://nats-1:4222,tls://nats-2:4222,tls://nats-3:4222
    - --bus-url=tls://${PENNANT_HOST:-localhost}:7421,tls://${PENNANT_HOST:-localhost}:7422,tls://${PENNANT_HOST:-localhost}:7423

services:
  keys:
    <<: *setup
    command: [keys, /keys]
    volumes: ["keys:/keys"]

  # docker compose run --rm rotate start --keys=/keys
  rotate:
    <<: *setup
    profiles: [tools]
    entrypoint: [/pennant, --kubeconfig=/data/admin.kubeconfig, rotate]
    network_mode: service:api-1
    volumes: ["keys:/keys", "api-1:/data:ro"]

  nats-config:
    <<: *setup
    depends_on:
      keys: {condition: service_completed_successfully}
    command:
      - nats-config
      - --keys=/keys
      - --out=/nats
      - --host=${PENNANT_HOST:-localhost}
      - --route=nats-1:6222,nats-2:6222,nats-3:6222
    volumes: ["keys:/keys:ro", "nats-config:/nats"]

  nats-1:
    <<: *nats
    command: [--config=/nats/nats.conf, --name=nats-1]
    volumes: ["nats-config:/nats:ro", "nats-1:/data"]
    ports: ["${PENNANT_BIND:-127.0.0.1}:7421:4222"]
  nats-2:
    <<: *nats
    command: [--config=/nats/nats.conf, --name=nats-2]
    volumes: ["nats-config:/nats:ro", "nats-2:/data"]
    ports: ["${PENNANT_BIND:-127.0.0.1}:7422:4222"]
  nats-3:
    <<: *nats
    command: [--config=/nats/nats.conf, --name=nats-3]
    volumes: ["nats-config:/nats:ro", "nats-3:/data"]
    ports: ["${PENNANT_BIND:-127.0.0.1}:7423:4222"]

  api-1:
    <<: *hub
    hostname: api-1
    command: ["--services=api"]
    volumes: ["keys:/keys:ro", "archive:/archive", "api-1:/data"]
    ports: ["${PENNANT_BIND:-127.0.0.1}:7443:7443"]
  api-2:
    <<: *hub
    hostname: api-2
    command: ["--services=api"]
    volumes: ["keys:/keys:ro", "archive:/archive", "api-2:/data"]
    ports: ["${PENNANT_BIND:-127.0.0.1}:7444:7443"]

  members-1:
    <<: *hub
    hostname: members-1
    command: ["--services=members"]
    volumes: ["keys:/keys:ro", "archive:/archive", "members-1:/data"]
  members-2:
    <<: *hub
    hostname: members-2
    command: ["--services=members"]
    volumes: ["keys:/keys:ro", "archive:/archive", "members-2:/data"]

  placing-1:
    <<: *hub
    hostname: placing-1
    command: ["--services=source,selector,scheduler,override"]
    volumes: ["keys:/keys:ro", "archive:/archive", "placing-1:/data"]
  placing-2:
    <<: *hub
    hostname: placing-2
    command: ["--services=source,selector,scheduler,override"]
    volumes: ["keys:/keys:ro", "archive:/archive", "placing-2:/data"]

  rollout-1:
    <<: *hub
    hostname: rollout-1
    command: ["--services=rollout,drift,upgrade"]
    volumes: ["keys:/keys:ro", "archive:/archive", "rollout-1:/data"]
  rollout-2:
    <<: *hub
    hostname: rollout-2
    command: ["--services=rollout,drift,upgrade"]
    volumes: ["keys:/keys:ro", "archive:/archive", "rollout-2:/data"]

# The keys and any two NATS volumes are the hub. With --keep, so is the archive.
volumes:
  keys:
  archive:
  nats-config:
  nats-1:
  nats-2:
  nats-3:
  api-1:
  api-2:
  members-1:
  members-2:
  placing-1:
  placing-2:
  rollout-1:
  rollout-2:
