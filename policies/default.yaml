# The default policy, used when the manifest names none. Whatever this policy
# allows needs no consent from the operator.
version: 1

system:
  # Not all of /etc: a worker started by root owns /etc/shadow. Each entry that
  # exists costs a mount at every launch.
  linux:
    - /usr
    - /bin
    - /sbin
    - /lib
    - /lib32
    - /lib64
    - /libx32
    - /nix/store
    - /sys/devices/system/cpu
    - /etc/alternatives
    - /etc/ld.so.cache
    - /etc/ld-musl-*.path
    - /etc/passwd
    - /etc/group
    - /etc/nsswitch.conf
    - /etc/hosts
    - /etc/protocols
    - /etc/services
    - /etc/localtime
    - /etc/os-release
    - /etc/mime.types
    - /etc/terminfo
    - /etc/profile
    - /etc/ssl/certs
    - /etc/ssl/cert.pem
    - /etc/ssl/openssl.cnf
    - /etc/ca-certificates/extracted
    - /etc/pki/ca-trust
    - /etc/pki/tls/certs
    - /etc/pki/tls/cert.pem
    - /etc/pki/tls/openssl.cnf
    - /etc/crypto-policies
    - /etc/java
    - /etc/java-*
    - /etc/python3*
    # Programs from the system's packages fail without these, and none holds a login.
    - /etc/fonts
    - /var/cache/fontconfig
    - /etc/chromium.d
    - /etc/chromium/master_preferences
    - /etc/firefox-esr
    - /opt/google/chrome
    - /etc/ImageMagick-*
    - /etc/ghostscript
    - /var/lib/ghostscript
    - /etc/papersize
    - /etc/texmf
    - /var/lib/texmf
    - /etc/groff
    - /etc/xml
    - /etc/libreoffice
    - /etc/emacs
    - /etc/vim
    - /etc/mono
    - /etc/dotnet
    - /etc/groovy
    - /etc/R/Renviron
    - /etc/R/ldpaths
    - /etc/R/Makeconf
    - /etc/php/*/mods-available
    - /etc/php/*/cli/conf.d
    - /etc/timezone
    - /etc/debian_version
    # Maven cannot start without these; settings.xml may hold passwords.
    - /etc/maven/m2.conf
    - /etc/maven/logging
  # Seatbelt matches resolved paths, hence /private. Homebrew's var holds
  # databases and its etc holds their passwords, so its folders are listed one by one.
  darwin:
    - /bin
    - /sbin
    - /usr/bin
    - /usr/sbin
    - /usr/lib
    - /usr/libexec
    - /usr/share
    - /System/Library
    - /System/Volumes/Preboot
    # The stock PATH leads through a link here.
    - /System/Cryptexes
    - /Library/Apple
    - /Library/Developer/CommandLineTools
    - /Applications/Xcode*.app
    # Apple's git, make and cc read here that Xcode's licence was accepted.
    - /Library/Preferences/com.apple.dt.Xcode.plist
    - /Library/Java/JavaVirtualMachines
    - /private/var/db/xcode_select_link
    - /private/var/db/timezone
    - /private/var/select
    - /private/etc
    - /nix/store
    - /opt/homebrew/bin
    - /opt/homebrew/sbin
    - /opt/homebrew/lib
    - /opt/homebrew/include
    - /opt/homebrew/share
    - /opt/homebrew/opt
    - /opt/homebrew/Cellar
    - /opt/homebrew/Frameworks
    - /opt/homebrew/etc/ca-certificates
    - /opt/homebrew/etc/openssl@3/cert.pem
    - /opt/homebrew/etc/openssl@3/openssl.cnf
    - /usr/local/bin
    - /usr/local/sbin
    - /usr/local/lib
    - /usr/local/include
    - /usr/local/share
    - /usr/local/opt
    - /usr/local/Cellar
    - /usr/local/Frameworks
    - /usr/local/etc/ca-certificates
    - /usr/local/etc/openssl@3/cert.pem
    - /usr/local/etc/openssl@3/openssl.cnf

# These patterns, unlike a project's own, spare tracked examples and fixtures, and
# a *.pem or *.key that holds nothing private. One that neither starts with a dot
# nor ends with a slash matches only files. Private keys under other names, and the
# logins in files such as .npmrc, are found by content; see docs/policies.md.
hide: [
  # Variables
  "*.env", "*.env.local", "*.env.dev", "*.env.development", "*.env.staging", "*.env.prod",
  "*.env.production", .env, .env.*, .env-*, .env_*, env.local, .envs/, .envrc, .envrc.*,
  "*.env.test", "*.env.qa", env.dev, env.development, env.staging, env.prod, env.production,
  .flaskenv, .Renviron, .dev.vars, .dev.vars.*, local.settings.json, cypress.env.json,
  "*.private.env.json", mise.local.toml, .mise.local.toml,
  "!.env.example", "!.env.sample", "!.env.template",
  # Secrets
  "*.secret", "*.secrets", .secret/, .secrets/, .secrets.*, secrets.json, secrets.toml,
  secrets.yaml, secrets.yml, secrets.*.json, secrets.*.toml, secrets.*.yaml, secrets.*.yml,
  "*.secrets.json", "*.secrets.yaml", "*.secrets.yml", "*.secret.exs",
  .vault-token, .vault_pass*, .vault-pass*, .vault_key, vault_pass, vault_pass.txt, vault-pass.txt,
  vault_password.txt, .htpasswd, .htdigest, .password-store/,
  # Keys and key stores
  "*.pem", "*.key", AuthKey_*.p8, "*.p12", "*.pfx", "*.pkcs12", "*.ppk", "*.jks", "*.jceks", "*.bks",
  "*.keystore", "*.kdbx", "*.keychain", "*.keychain-db", "*.keytab", secring.gpg, id_rsa, id_dsa,
  id_ecdsa, id_ecdsa_sk, id_ed25519, id_ed25519_sk, .ssh/, .gnupg/,
  # Terraform
  "*.tfstate", "*.tfstate.*", "*.tfvars", "*.tfvars.json", "*.tfplan", tfplan, .terraformrc,
  terraform.rc, credentials.tfrc.json, "*.pkrvars.hcl",
  # Clouds and clusters
  .aws/, .azure/, .kube/, .gcloud/, .oci/, "**/.config/gcloud/", .boto, .s3cfg, rclone.conf,
  credentials, .credentials, .credentials.json, credentials.json, credentials.toml,
  credentials.yaml, credentials.yml, "*_credentials.json", "*credentials.csv", "*accessKeys.csv",
  "*-credentials.json", credentials.*.json, credentials.ini, .passwd-s3fs, "**/.fly/config.yml",
  client_secret*.json, service-account.json, service_account.json, "*.publishsettings",
  kubeconfig, .kubeconfig, "*.kubeconfig", kubeconfig.json, kubeconfig.yaml, kubeconfig.yml,
  # Registries, hosts and databases
  .netrc, _netrc, .git-credentials, .pypirc, "**/.docker/config.json", .dockercfg,
  .dockerconfigjson, "**/gh/hosts.yml", .pgpass, pgpass.conf, .my.cnf, .mylogin.cnf,
  .pg_service.conf, "**/.dbt/profiles.yml", "**/.snowflake/connections.toml", .authinfo, .msmtprc,
  .curlrc, .bash_history, .zsh_history,
]

env:
  - LANG
  - LANGUAGE
  - LC_ALL
  - LC_ADDRESS
  - LC_COLLATE
  - LC_CTYPE
  - LC_IDENTIFICATION
  - LC_MEASUREMENT
  - LC_MESSAGES
  - LC_MONETARY
  - LC_NAME
  - LC_NUMERIC
  - LC_PAPER
  - LC_TELEPHONE
  - LC_TIME
  - TERM
  - COLORTERM
  - NO_COLOR
  - TZ
  - USER
  - LOGNAME

limits:
  processes: 4096
  log_bytes: 16MiB
