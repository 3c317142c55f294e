# yaml-language-server: $schema=policy.schema.json
#
# The whole keyspace of hub-server, a Go service on go-redis. Run it in audit
# mode first, then with --mode enforce.
version: 1
mode: audit
unmatched: reject

rules:
  # Caches. The jitter keeps entries that were filled together from expiring together.
  - key: session:members:<sessionID>
    type: string
    ttl: 5m
    jitter: 10%
  - key: session:meta:<sessionID>
    type: string
    ttl: 5m
    jitter: 10%
  - key: user:profile:<userID>
    type: string
    ttl: 5m
    jitter: 10%
  - key: user:friends:<userID>
    type: string
    ttl: 5m
    jitter: 10%

  # A sequence number must outlive every pause in its session.
  - key: session:seq:<sessionID>
    type: string
    ttl: 30d
    sliding: true

  # Revocations last as long as their token, which only the writer knows. Give
  # them no max_ttl: one that ends early makes a revoked token work again.
  - key: rt_blacklist:<tokenHash...>
    type: string
    ttl: required
  - key: at_blacklist:<jti>
    type: string
    ttl: required

  # A fixed window, so not sliding. The tail may hold an IPv6 address.
  - key: ratelimit:<key...>
    type: string
    ttl: 60s

  - key: device_route:<userID>
    type: hash
    ttl: 7d
    sliding: true
    delete_when_empty: true
  - key: kicked:<connID>
    type: string
    ttl: 60s

  # A sliding window whose length is the caller's.
  - key: rate_limit:<key...>
    type: zset
    ttl: required

  # Work that waits for a device to come online.
  - key: pending_tasks:<userID>
    type: list
    ttl: 24h
    sliding: true
    cap: 256
    overflow: trim
  - key: pending_tasks:<userID>:device:<deviceID>:targets
    type: set
    ttl: 24h
    sliding: true
  # The service never trims these two. newest lets a sweep trim the stored ones.
  - key: pending_tasks:<userID>:device:<deviceID>:target:<targetID>
    type: list
    ttl: 24h
    sliding: true
    cap: 256
    overflow: trim
    newest: tail
  - key: pending_tasks:<userID>:device:<deviceID>:target_order
    type: list
    ttl: 24h
    sliding: true
    cap: 256
    overflow: trim
    newest: tail
  - key: pending_controls:<userID>:device:<deviceID>
    type: list
    ttl: 24h
    sliding: true
    cap: 256
    overflow: trim

  - key: oidc:state:<state>
    type: string
    ttl: 10m

  # A command is of no use for long once it is acknowledged.
  - key: relay:cmd:<id>
    type: string
    ttl: 24h
    on_value:
      - contains: '"status":"acked"'
        ttl: 1h

  # A marker that the service writes once, with no expiry.
  - key: migration:legacy-seq-sync:v1
    type: string
    ttl: 30d
