# Three nodes on one machine. Keep both values: every later start needs the same secret.
#
#   export NACRE_CLUSTER_SECRET=$(openssl rand -hex 32) NACRE_ADMIN_PASSWORD=$(openssl rand -hex 12)
#   docker build -f conf/Dockerfile -t nacre .
#   docker compose -f conf/compose.yaml up --wait
#
# Clients on the host use 127.0.0.1:8848,127.0.0.1:8858,127.0.0.1:8868 and the user nacos.

name: nacre

x-node: &node
  image: nacre
  # The image is the one built above, never a stranger's of the same name.
  pull_policy: never
  environment:
    NACRE_MEMBERS: nacre1:8848,nacre2:8848,nacre3:8848
    NACRE_CLUSTER_SECRET: ${NACRE_CLUSTER_SECRET:?set it to 32 or more random characters}
    NACRE_ADMIN_PASSWORD: ${NACRE_ADMIN_PASSWORD:?set it to the first password of the user nacos}
  restart: unless-stopped
  stop_grace_period: 15s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# SDKs find gRPC by adding 1000 to the HTTP port, so each pair of published ports keeps that distance.
services:
  nacre1:
    <<: *node
    command: [serve, --advertise, nacre1]
    ports: ["127.0.0.1:8848:8848", "127.0.0.1:9848:9848"]
    volumes: ["nacre1:/var/lib/nacre"]
  nacre2:
    <<: *node
    command: [serve, --advertise, nacre2]
    ports: ["127.0.0.1:8858:8848", "127.0.0.1:9858:9848"]
    volumes: ["nacre2:/var/lib/nacre"]
  nacre3:
    <<: *node
    command: [serve, --advertise, nacre3]
    ports: ["127.0.0.1:8868:8848", "127.0.0.1:9868:9848"]
    volumes: ["nacre3:/var/lib/nacre"]

volumes:
  nacre1:
  nacre2:
  nacre3:
