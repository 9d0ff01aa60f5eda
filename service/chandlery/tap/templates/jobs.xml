<?xml version="1.0" encoding="UTF-8"?>
{% import "uws.xml" as uws %}
<uws:jobs version="1.1"{{ uws.namespaces }}>
{% for job in jobs %}
<uws:jobref id="{{ job.job_id }}" xlink:href="{{ url }}/async/{{ job.job_id }}">
  <uws:phase>{{ job.phase }}</uws:phase>
  {{ uws.render_run_id(job) }}
  <uws:ownerId>{{ job.user_name }}</uws:ownerId>
  <uws:creationTime>{{ job.created_at }}</uws:creationTime>
</uws:jobref>
{% endfor %}
</uws:jobs>
