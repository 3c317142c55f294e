version: 2
project_name: keybound

builds:
  - main: ./cmd/keybound
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    files:
      - README*
      - LICENSE*
      - CHANGELOG.md
      - docs/*
      - configs/*.{yaml,yml,json}
      - {src: deploy/completions/keybound.*, dst: completions, strip_parent: true}

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The keybound authors
    homepage: https://github.com/keybound/keybound
    description: Redis proxy that gives every key an end and every list a cap
    section: database
    contents:
      - {src: deploy/debian/keybound.service, dst: /usr/lib/systemd/system/keybound.service}
      - {src: deploy/debian/policy.yaml, dst: /etc/keybound/policy.yaml, type: config|noreplace, file_info: {mode: 0644}}
      # It may come to hold a password. systemd reads it before it drops root.
      - {src: deploy/debian/keybound.env, dst: /etc/keybound/keybound.env, type: config|noreplace, file_info: {mode: 0600}}
      - {src: deploy/completions/keybound.bash, dst: /usr/share/bash-completion/completions/keybound}
      - {src: deploy/completions/keybound.zsh, dst: /usr/share/zsh/vendor-completions/_keybound}
      - {src: deploy/completions/keybound.fish, dst: /usr/share/fish/vendor_completions.d/keybound.fish}
      - {src: configs/*.yaml, dst: /usr/share/doc/keybound/examples/}
    scripts:
      postinstall: deploy/debian/postinst
      preremove: deploy/debian/prerm

checksum:
  name_template: checksums.txt

changelog:
  disable: true
