command: [sh, worker.sh]
write: [src/]
checks: [test -s src/schema]
stages:
  limited: {command: 'echo "You''ve hit your usage limit."; exit 1'}
