<?xml version="1.0" encoding="UTF-8"?>
<html xmlns="http://www.w3.org/1999/xhtml" lang="en">
<head><title>TAP examples · Chandlery</title></head>
<body vocab="http://www.ivoa.net/rdf/examples#">
<h1>TAP examples</h1>
<p>The TAP address is <code>{{ url }}</code>. Sign in with your user name and token.</p>
{% for example in examples %}
{% set id = example.name | lower | replace(" ", "-") %}
<div typeof="example" id="{{ id }}" resource="#{{ id }}">
  <h2 property="name">{{ example.name }}</h2>
  <pre property="query">{{ example.query }}</pre>
  <p>Tables:{% for table in example.tables %} <code property="table">{{ table }}</code>{% endfor %}</p>
</div>
{% endfor %}
</body>
</html>
