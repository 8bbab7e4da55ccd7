- id: agentflow-preflight
  name: agentflow preflight
  description: Check the agent manifest, and that every skill, plugin and MCP server is as it was approved
  language: golang
  entry: agentflow preflight --ci
  # An asset can be any file, and deleting one counts too.
  always_run: true
  pass_filenames: false
