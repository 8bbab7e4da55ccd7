version: 1
provider: command
class: greeting
command: echo hello >src/greeting
role: writer
policy: policy.yaml
network: [example.test, "*.example.test", "example.test:8443"]
write: [src/]
read: [/srv/sdk]
scratch: [build]
hide: ["*.sqlite"]
env: [SDK_LICENCE]
inputs: [{path: spec.md, bytes: 11}]
skills: [login]
requires: [shell, grep]
checks: [test -s src/greeting]
budget: {attempts: 1, input_bytes: 1MiB}
wait:
  progress: ["output:."]
  failure: ["output:FATAL"]
  silence: 10m
  deadline: 30m
  interval: 1s
  look_timeout: 10s
  cleanup: launcher
stages:
  review: {role: reviewer, command: [cat, src/greeting]}
  serve: {wait: {success: ["tcp:8080"]}}
  agent: {provider: claude, command: [], model: a-model, toolchains: [go], packages: [go], budget: {requests: 500, tokens: 5000000}}
