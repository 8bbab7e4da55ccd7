command: [./worker.sh]
write: [src/]
skills: [shell-style]
requires: [knock]
checks: [./test.sh]
stages:
  review: {command: [./reviewer.sh]}
