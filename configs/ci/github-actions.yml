# Copy this to .github/workflows/ in a service's repository, and put your own
# test command in place of "go test". docs/ci.md explains the gate.
name: keyspace

on: [push, pull_request]

permissions:
  contents: read

jobs:
  keyspace:
    runs-on: ubuntu-latest
    services:
      redis:
        image: redis:8
        ports: ["6379:6379"]
        options: --health-cmd "redis-cli ping" --health-interval 2s --health-retries 15
    env:
      KEYBOUND_UPSTREAM: redis://127.0.0.1:6379
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: stable
      - run: go install github.com/keybound/keybound/cmd/keybound@latest
      - name: Test through keybound
        # -count=1, since a cached test sends no traffic.
        run: >-
          keybound run --policy keybound.yaml
          --fail-on P2 --baseline keybound.baseline.json
          --format markdown --output "$GITHUB_STEP_SUMMARY"
          -- go test -count=1 ./...
