command: echo worker >src/a
checks: echo ready; exec sleep 600
write: [src/]
