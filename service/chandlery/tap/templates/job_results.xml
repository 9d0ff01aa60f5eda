<?xml version="1.0" encoding="UTF-8"?>
{% import "uws.xml" as uws %}
{{ uws.render_results(job, url, uws.namespaces) }}
