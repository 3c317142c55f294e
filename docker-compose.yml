# docker compose up                     audit mode on 6380, dashboard on 9380
# docker compose --profile staging up   also enforce mode on 6381, dashboard on 9381
#
# Neither Redis has a password, so every port is published on loopback alone.

x-redis: &redis
  image: redis:8-alpine
  command: [redis-server, --protected-mode, "no"]
  healthcheck:
    test: [CMD, redis-cli, ping]
    interval: 2s

x-keybound: &keybound
  build: .
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  # Longer than keybound's drain timeout.
  stop_grace_period: 15s

x-environment: &environment
  KEYBOUND_POLICY: /etc/keybound/hub-server.yaml
  KEYBOUND_STATE: /var/lib/keybound/state.json
  KEYBOUND_ADMIN: :9380

services:
  redis: *redis

  keybound:
    <<: *keybound
    environment:
      <<: *environment
      KEYBOUND_MODE: audit
      KEYBOUND_UPSTREAM: redis://redis:6379
    ports: ["127.0.0.1:6380:6380", "127.0.0.1:9380:9380"]
    volumes: ["./configs:/etc/keybound:ro", "state:/var/lib/keybound"]
    depends_on:
      redis: {condition: service_healthy}

  redis-staging:
    <<: *redis
    profiles: [staging]

  keybound-staging:
    <<: *keybound
    profiles: [staging]
    environment:
      <<: *environment
      KEYBOUND_MODE: enforce
      KEYBOUND_UPSTREAM: redis://redis-staging:6379
    ports: ["127.0.0.1:6381:6380", "127.0.0.1:9381:9380"]
    volumes: ["./configs:/etc/keybound:ro", "state-staging:/var/lib/keybound"]
    depends_on:
      redis-staging: {condition: service_healthy}

volumes:
  state:
  state-staging:
