command: [sh, writer.sh]
network: [example.test]
write: [src/]
checks: [test -s src/greeting]
stages:
  review: {role: reviewer, command: [sh, reviewer.sh]}
