# Also hides files that often hold secrets but that some builds read.
version: 1
extends: default

hide:
  - .env.*
  - "*.env"
  - .npmrc
  - .yarnrc.yml
  - .htpasswd
  - .docker/
  - .terraform/
  - "*.tfvars"
  - "*.tfstate"
  - "*.tfstate.backup"
  - "*.jks"
  - "*.keystore"
  - "*.kdbx"
  - kubeconfig
  - credentials.json
  - service-account*.json
  - secrets.json
  - secrets.yaml
  - secrets.yml
  - .secrets

limits:
  processes: 1024
  log_bytes: 4MiB
