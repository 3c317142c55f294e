# yaml-language-server: $schema=policy.schema.json
#
# Three growing keys that `keybound sweep` prunes, at no cost to their writers.
version: 1
mode: audit

rules:
  # A delivery ledger. Its reader counts over 30 days, so rows stay longer than that.
  - key: wake_ledger:<channel>
    type: zset
    ttl: none
    reason: pruned by retention
    retention:
      max_age: 35d
      score: unix_ms
      consumer_window: 30d

  # An audit log. Entries that a consumer group has yet to acknowledge stay.
  - key: message_audit:<channel>
    type: stream
    ttl: none
    reason: pruned by retention
    retention:
      keep_newest: 20000

  # Read cursors. A stale one stays while its owner is connected.
  - key: read_cursor:<channel>
    type: zset
    ttl: none
    reason: pruned by retention
    retention:
      max_age: 30d
      score: unix_ms
      keep_while: presence:<channel>:<member>
