"""Where a deployment's variables come from: env files, Compose and Kubernetes."""
