<?xml version="1.0" encoding="UTF-8"?>
{% import "uws.xml" as uws %}
<uws:job version="1.1"{{ uws.namespaces }}>
<uws:jobId>{{ job.job_id }}</uws:jobId>
{{ uws.render_run_id(job) }}
<uws:ownerId>{{ job.user_name }}</uws:ownerId>
<uws:phase>{{ job.phase }}</uws:phase>
<uws:quote xsi:nil="true"/>
<uws:creationTime>{{ job.created_at }}</uws:creationTime>
{% for tag, time in [("startTime", job.started_at), ("endTime", job.ended_at)] %}
{% if time %}
<uws:{{ tag }}>{{ time }}</uws:{{ tag }}>
{% else %}
<uws:{{ tag }} xsi:nil="true"/>
{% endif %}
{% endfor %}
<uws:executionDuration>{{ execution_seconds }}</uws:executionDuration>
<uws:destruction>{{ job.expires_at }}</uws:destruction>
{{ uws.render_parameters(job) }}
{{ uws.render_results(job, url) }}
{% if job.error %}
<uws:errorSummary type="fatal" hasDetail="true">
  <uws:message>{{ job.error }}</uws:message>
</uws:errorSummary>
{% endif %}
</uws:job>
