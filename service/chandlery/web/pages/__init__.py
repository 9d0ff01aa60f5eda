"""The pages. Each handler parses the request, calls a service function and renders a template."""
