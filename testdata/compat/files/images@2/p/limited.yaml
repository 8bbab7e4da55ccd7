command: ["true"]
policy: policy.yaml
