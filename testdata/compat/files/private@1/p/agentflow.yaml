command: echo worker >src/a; echo ready; exec sleep 600
write: [src/]
