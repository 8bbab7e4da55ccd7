command: echo hello | tee greeting >tests/greeting.txt; echo 'test -s greeting' >>check.sh
write: [.]
checks: [sh check.sh]
stages:
  review: {command: [agentflow, report, approve]}
