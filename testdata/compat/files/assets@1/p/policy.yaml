version: 1
extends: strict
read: [/srv/sdk]
hide: ["*.db", "!testdata/*.pem"]
env: [CI]
limits:
  processes: 2000
  log_bytes: 1MiB
