# `keybound learn` drafts rules from your keys. Apply a change with `systemctl reload keybound`.
version: 1
mode: audit
rules: []
