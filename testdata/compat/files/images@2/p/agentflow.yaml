command: [agentflow, --version]
image: 127.0.0.1:34213/workers/base:1@sha256:132cc918daa6be75b03e2f5562c3591977498b8eeab8f88020a30ce95e323f44
