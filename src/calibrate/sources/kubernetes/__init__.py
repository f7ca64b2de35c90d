"""Kubernetes manifests: their containers, and the ConfigMaps and Secrets that those take."""
