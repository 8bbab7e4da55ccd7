- id: agentflow-preflight
  name: agentflow preflight
  description: Check the agent manifest, and that every skill, plugin and MCP server is as it was approved
  language: golang
  entry: agentflow preflight --ci
  # An asset can be any file, and deleting one counts too.
  always_run: true
  pass_filenames: false
# pre-commit builds every program of a Go module. This hook builds nothing.
- id: agentflow-preflight-installed
  name: agentflow preflight
  description: The same check, by the agentflow on PATH
  language: system
  entry: agentflow preflight --ci
  always_run: true
  pass_filenames: false
