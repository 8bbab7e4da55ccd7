command: echo written >src/a
write: [src/]
checks: test -s src/a
stages:
  review: {role: reviewer, command: agentflow report approve --summary fine}
