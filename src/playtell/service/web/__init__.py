"""The HTTP API and the console. Routes only check credentials, call the service's modules, and shape the reply."""
